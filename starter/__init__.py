"""Rebuilds the starter trunk; see docs/starter.md."""
