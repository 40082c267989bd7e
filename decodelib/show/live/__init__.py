"""The wiring between a view, its controls, the kernel and the browser."""
