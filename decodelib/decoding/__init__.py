"""The decoders, which turn a model and rules into text, and the records that they leave."""
