"""Turns the objects in a notebook back into Python source, for the playground's export."""
