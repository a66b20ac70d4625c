"""Losses written as users would write them: (n, K) scores to (n, K) losses."""

import numpy as np


def cross_entropy(scores):
    shifted = scores - scores.max(axis=1, keepdims=True)
    return np.log(np.exp(shifted).sum(axis=1, keepdims=True)) - shifted


def naive_cross_entropy(scores):
    return -np.log(np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True))


def pairwise_hinge(scores):
    return np.maximum(1 - (scores[:, :, None] - scores[:, None, :]), 0).sum(axis=2) - 1


def pairwise_sigmoid(scores):
    return (1 / (1 + np.exp(scores[:, :, None] - scores[:, None, :]))).sum(axis=2) - 0.5


def margins(scores):
    ordered = np.sort(scores, axis=1)
    return scores - np.where(scores == ordered[:, -1:], ordered[:, -2:-1], ordered[:, -1:])


def zero_one(scores):
    return margins(scores) <= 0


def margin_hinge(scores):
    return np.maximum(1 - margins(scores), 0)


def one_vs_rest_logistic(scores):
    against = np.logaddexp(0, scores)
    others = against @ (1 - np.eye(scores.shape[1]))
    return np.logaddexp(0, -scores) + others / (scores.shape[1] - 1)


def focal(scores):
    losses = cross_entropy(scores)
    return np.expm1(-losses) ** 2 * losses


def label_smoothing(scores):
    losses = cross_entropy(scores)
    return 0.9 * losses + 0.1 * losses.mean(axis=1, keepdims=True)
