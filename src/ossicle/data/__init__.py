"""Data set layouts, annotations, splits, the feature cache and downloads."""
