"""Classifiers whose outputs must obey hard constraints."""
