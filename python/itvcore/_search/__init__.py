"""The search for the worst case of a loss."""
