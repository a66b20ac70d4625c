"""Losses, risks and relative errors."""
