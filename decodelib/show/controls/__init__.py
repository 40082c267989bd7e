"""The boxes, menus and sliders of an explorer: all stock ipywidgets."""
