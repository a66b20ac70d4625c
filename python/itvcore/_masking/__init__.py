"""Masked scores, probabilities and predictions."""
