"""The report: JSON from a run, and text, Markdown, HTML and charts from that JSON."""
