"""Learning curves: masking at inference against training with the mask."""
