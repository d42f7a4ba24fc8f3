"""Whole jobs, each joining the layers below it."""
