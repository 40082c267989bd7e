"""A student's own copies of the lessons: handing them out, and upgrading them."""
