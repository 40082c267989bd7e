"""The parts that views are built from. Each is a function from data to HTML."""
