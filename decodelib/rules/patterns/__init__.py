"""From a Python regular expression to one that the engine cannot read in another way."""
