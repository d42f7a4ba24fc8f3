"""Train a small sound classifier on your own recordings, and run it without torch."""
