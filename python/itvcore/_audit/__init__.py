"""What a mask does to real models, from a validation set."""
