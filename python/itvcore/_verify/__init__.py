"""Checking published claims by machine."""
