"""Benchmarks: `python -m benches.report` writes a report, and `pytest benches` runs them too."""
