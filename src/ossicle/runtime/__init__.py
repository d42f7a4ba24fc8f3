"""The model file, the classifier that runs it, and what it outputs."""
