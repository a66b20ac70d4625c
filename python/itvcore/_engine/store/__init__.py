"""Checkpoints: their lines, their lock, and loading and merging them."""
