"""Training linear models on true labels, with or without masks."""
