"""A function for a `CustomSampler`, in a module that a worker process imports quickly."""

import numpy as np


def noisy(rng, n, k):
    probs = rng.dirichlet(np.ones(k), n)
    allowed = (rng.random((n, k)) < 0.5) | (np.arange(k) == rng.integers(k, size=(n, 1)))
    return np.log(probs) + rng.normal(size=(n, k)), probs, allowed
