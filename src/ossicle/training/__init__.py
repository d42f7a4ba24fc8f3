"""The training loop, augmentation, teachers and export."""
