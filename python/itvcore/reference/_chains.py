"""Sequences of tags by the textbook recursions, in logarithms and a sequence at a time."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from itvcore import _rules
from itvcore._inputs.constraints import match_sequences, match_transitions

from ._arguments import as_booleans
from ._arithmetic import Floats, log_sum_exp
from ._rules import LOWEST_LOG, Integers, impossible, log_softmax


class Chain:
    """`itvcore.Chain`, computed by the textbook recursions, one sequence at a time.

    A row with no valid sequence always raises `InfeasibleError`. So does one whose valid sequences
    all have a log-probability below -1e6, which floats can't tell apart.

    Parameters
    ----------
    transitions : array-like of bool of shape (K, K)
        True in row i and column j if tag j may follow tag i.
    start : array-like of bool of shape (K,), optional
        The tags that may come first. By default, all may.
    end : array-like of bool of shape (K,), optional
        The tags that may come last. By default, all may.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.Chain([[1, 1], [1, 0]]).predict([[0, 1], [0, 3], [0, 1]]).tolist()
    [0, 1, 0]
    """

    def __init__(
        self,
        transitions: ArrayLike,
        *,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
    ) -> None:
        self._tags, matched = match_transitions(transitions, start, end)
        self._transitions, self._start, self._end = (
            np.where(True if flags is None else flags, 0.0, -np.inf) for flags in matched
        )

    @classmethod
    def from_tags(cls, tags: Any, scheme: str | None = None, *, unused: Iterable[str] = ()) -> Self:
        """Make the chain of a tagging scheme, whose tags are read by `itvcore.Chain.from_tags`.

        Parameters
        ----------
        tags : list of str, or dict
            The tags in the order of the scores, such as "O", "B-PER", "B_PER" or "PER-B".
        scheme : {"BIO", "IOB1", "IOE1", "IOE2", "BIOES", "BILOU", "BMES"}, optional
            The tagging scheme. It may be left out if the names settle it.
        unused : list of str
            Tags that are never output.

        Returns
        -------
        Chain
            The chain that permits the scheme's well-formed sequences.
        """
        read = _rules.Chain.from_tags(tags, scheme, unused=unused)
        chain = cls(read.transitions, start=read.start, end=read.end)
        chain._tags = read.tags
        return chain

    def log_prob_allowed(
        self,
        scores: ArrayLike,
        allowed: ArrayLike | None = None,
        *,
        lengths: Any = None,
        where: Any = None,
    ) -> Floats:
        """Compute ln P, where P is the probability of a valid sequence.

        Parameters
        ----------
        scores : array-like of shape (..., T, K)
            The logits.
        allowed : array-like of bool of shape (..., T, K), optional
            The tags that each position may have.
        lengths : array-like of int of shape (...), optional
            The length of each sequence.
        where : array-like of bool of shape (..., T), optional
            The positions that the chain runs over.

        Returns
        -------
        ndarray of shape (...)
            ln P for each row.
        """

        def terms(log_q: Floats, masked: Floats) -> Floats:
            first = self._start + self._backward(masked, np.logaddexp)[0]
            return np.where(np.arange(len(masked)) == 0, log_sum_exp(first), 0.0)

        result: Floats = self._each(terms, scores, allowed, lengths, where, 0.0).sum(axis=-1)
        return result

    def marginals(
        self,
        scores: ArrayLike,
        allowed: ArrayLike | None = None,
        *,
        lengths: Any = None,
        where: Any = None,
    ) -> Floats:
        """Compute each tag's probability at each position, given that the sequence is valid.

        Parameters
        ----------
        scores : array-like of shape (..., T, K)
            The logits.
        allowed : array-like of bool of shape (..., T, K), optional
            The tags that each position may have.
        lengths : array-like of int of shape (...), optional
            The length of each sequence.
        where : array-like of bool of shape (..., T), optional
            The positions that the chain runs over.

        Returns
        -------
        ndarray of shape (..., T, K)
            The probabilities, with 0 at ignored positions.
        """
        padding = np.zeros(len(self._transitions))
        return self._each(lambda _, x: self._marginals(x), scores, allowed, lengths, where, padding)

    def predict(
        self,
        scores: ArrayLike,
        allowed: ArrayLike | None = None,
        *,
        lengths: Any = None,
        where: Any = None,
    ) -> Integers:
        """Find the most probable valid sequence.

        Parameters
        ----------
        scores : array-like of shape (..., T, K)
            The logits.
        allowed : array-like of bool of shape (..., T, K), optional
            The tags that each position may have.
        lengths : array-like of int of shape (...), optional
            The length of each sequence.
        where : array-like of bool of shape (..., T), optional
            The positions that the chain runs over.

        Returns
        -------
        ndarray of shape (..., T)
            The tags, with -1 at ignored positions.
        """

        def best(_: Floats, masked: Floats) -> Integers:
            return self._trace(self._backward(masked, np.maximum))

        return self._each(best, scores, allowed, lengths, where, -1)

    def sample(
        self,
        scores: ArrayLike,
        allowed: ArrayLike | None = None,
        *,
        lengths: Any = None,
        where: Any = None,
        rng: Any = None,
    ) -> Integers:
        """Draw a sequence from the model, given that it is valid.

        Parameters
        ----------
        scores : array-like of shape (..., T, K)
            The logits.
        allowed : array-like of bool of shape (..., T, K), optional
            The tags that each position may have.
        lengths : array-like of int of shape (...), optional
            The length of each sequence.
        where : array-like of bool of shape (..., T), optional
            The positions that the chain runs over.
        rng : int, numpy.random.Generator or None
            The source of the draws.

        Returns
        -------
        ndarray of shape (..., T)
            The tags, with -1 at ignored positions.
        """
        generator = np.random.default_rng(rng)

        def draw(_: Floats, masked: Floats) -> Integers:
            noise = generator.gumbel(size=masked.shape)
            return self._trace(self._backward(masked, np.logaddexp) + noise)

        return self._each(draw, scores, allowed, lengths, where, -1)

    def loss_and_grad(
        self,
        scores: ArrayLike,
        allowed: ArrayLike | None = None,
        *,
        lengths: Any = None,
        where: Any = None,
    ) -> tuple[Floats, Floats]:
        """Compute -ln P, where P is the probability of a valid sequence, and its gradient.

        Parameters
        ----------
        scores : array-like of shape (..., T, K)
            The logits.
        allowed : array-like of bool of shape (..., T, K), optional
            The tags that each position may have.
        lengths : array-like of int of shape (...), optional
            The length of each sequence.
        where : array-like of bool of shape (..., T), optional
            The positions that the chain runs over.

        Returns
        -------
        values : ndarray of shape (...)
            The loss of each row.
        grads : ndarray of shape (..., T, K)
            Its gradient in the scores.
        """

        def grad(log_q: Floats, masked: Floats) -> Floats:
            return np.exp(log_q) - self._marginals(masked)

        grads = self._each(grad, scores, allowed, lengths, where, np.zeros(len(self._transitions)))
        return -self.log_prob_allowed(scores, allowed, lengths=lengths, where=where), grads

    def _each(
        self,
        solve: Callable[[Floats, Floats], Any],
        scores: ArrayLike,
        allowed: ArrayLike | None,
        lengths: Any,
        where: Any,
        padding: Any,
    ) -> NDArray[Any]:
        """`solve` takes a sequence's log-softmax, plain and masked, and answers by position."""
        inputs = {"scores": scores, "allowed": allowed, "lengths": lengths, "where": where}
        scores, allowed, lengths, where = match_sequences(self._tags, inputs)
        selected = np.asarray(True if where is None else where, dtype=bool)
        if lengths is not None:
            selected = selected & (np.arange(np.shape(scores)[-2]) < np.asarray(lengths)[..., None])
        logits, mask, selected = np.broadcast_arrays(
            np.asarray(scores, dtype=float),
            as_booleans(allowed, len(self._transitions)),
            selected[..., None],
        )
        result = np.full((*logits.shape[:-1], *np.shape(padding)), padding)
        for row, index in enumerate(np.ndindex(*logits.shape[:-2])):
            if selected[index].any():
                present = (*index, selected[index][:, 0])
                log_q = log_softmax(logits[present])
                masked = np.where(mask[present], log_q, -np.inf)
                if not np.max(self._start + self._backward(masked, np.maximum)[0]) > LOWEST_LOG:
                    raise impossible(row)
                result[present] = solve(log_q, masked)
        return result

    @np.errstate(over="ignore")
    def _backward(self, masked: Floats, plus: np.ufunc) -> Floats:
        """At [t, j], the log-weight of the valid ends that start with tag j at position t."""
        suffixes = masked.copy()
        suffixes[-1] += self._end
        for t in reversed(range(len(masked) - 1)):
            suffixes[t] += plus.reduce(self._transitions + suffixes[t + 1], axis=1)
        return suffixes

    @np.errstate(over="ignore")
    def _marginals(self, masked: Floats) -> Floats:
        prefixes = np.empty_like(masked)
        prefixes[0] = self._start
        for t in range(1, len(masked)):
            reached = (prefixes[t - 1] + masked[t - 1])[:, None] + self._transitions
            prefixes[t] = np.logaddexp.reduce(reached, axis=0)
        return np.exp(log_softmax(prefixes + self._backward(masked, np.logaddexp)))

    def _trace(self, log_weights: Floats) -> Integers:
        tags = [np.argmax(self._start + log_weights[0])]
        for row in log_weights[1:]:
            tags.append(np.argmax(self._transitions[tags[-1]] + row))
        return np.array(tags)
