"""Data sets, augmentation, losses, training and evaluation."""
