"""A module for each group of claims, whose `CLAIMS` are listed in `run.py`."""
