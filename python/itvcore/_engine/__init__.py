"""Runs any job whose results add up exactly, with checkpoints, shards, executors and progress.

`job.py` says what a job supplies. `run.grid.run_grid` runs it, and `store` reads and merges.
"""
