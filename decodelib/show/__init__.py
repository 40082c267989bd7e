"""Pictures: HTML views, matplotlib figures, and the widgets that drive them."""
