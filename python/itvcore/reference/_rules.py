"""Structured outputs by enumeration: list every output, and it is ordinary masking."""

import abc
import itertools
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from itvcore._inputs.constraints import match_labels, match_outcomes, match_totals
from itvcore._inputs.errors import InfeasibleError
from itvcore._inputs.hierarchies import number_parents

from ._arithmetic import Bools, Floats, difference, log_sum_exp, weigh
from ._losses import RelativeError

Integers = NDArray[np.intp]

MAX_OUTPUTS = 2**20
# Below this log-probability, rounding would hide the differences between outputs.
LOWEST_LOG = -1e6


class _Enumerated(abc.ABC):
    # Of an entry for each value of each variable, those that have a score.
    _SCORED: Any = ...
    _OUTPUT: type = np.intp

    @abc.abstractmethod
    def _enumerate(self, scores: ArrayLike) -> "_Enumeration": ...

    def log_prob_allowed(self, scores: ArrayLike) -> Floats:
        """Compute ln P, where P is the probability of an allowed output.

        Parameters
        ----------
        scores : array-like
            Logits of shape (..., L) for `Rules`, or (..., n_variables, n_values) for `SumRule`.

        Returns
        -------
        ndarray of shape (...)
            ln P for each row.
        """
        model = self._enumerate(scores)
        return model.log_prob(model.allowed)

    def marginals(self, scores: ArrayLike) -> Floats:
        """Compute the probability of each label or value, given the constraint.

        Parameters
        ----------
        scores : array-like
            Logits of shape (..., L) for `Rules`, or (..., n_variables, n_values) for `SumRule`.

        Returns
        -------
        ndarray
            The probabilities, in the shape of the scores.
        """
        model = self._enumerate(scores)
        return np.asarray(model.marginals(model.allowed)[self._SCORED])

    def predict(self, scores: ArrayLike) -> NDArray[Any]:
        """Find the most probable output, given the constraint.

        Parameters
        ----------
        scores : array-like
            Logits of shape (..., L) for `Rules`, or (..., n_variables, n_values) for `SumRule`.

        Returns
        -------
        ndarray
            Each row's labels as booleans, or its variables' values.
        """
        model = self._enumerate(scores)
        return model.best(model.log_q_given(model.allowed)).astype(self._OUTPUT)

    def sample(self, scores: ArrayLike, rng: Any = None) -> NDArray[Any]:
        """Draw an output from the model, given the constraint.

        Parameters
        ----------
        scores : array-like
            Logits of shape (..., L) for `Rules`, or (..., n_variables, n_values) for `SumRule`.
        rng : int, numpy.random.Generator or None
            The source of the draws.

        Returns
        -------
        ndarray
            Each row's labels as booleans, or its variables' values.
        """
        model = self._enumerate(scores)
        noise = np.random.default_rng(rng).gumbel(size=model.log_q.shape)
        return model.best(model.log_q_given(model.allowed) + noise).astype(self._OUTPUT)

    def loss_and_grad(self, scores: ArrayLike, loss: str = "nll") -> tuple[Floats, Floats]:
        """Compute a loss for learning from the constraint, and its gradient.

        Parameters
        ----------
        scores : array-like
            Logits of shape (..., L) for `Rules`, or (..., n_variables, n_values) for `SumRule`.
        loss : {"nll", "libra"}
            The loss.

        Returns
        -------
        values : ndarray of shape (...)
            The loss of each row.
        grads : ndarray
            Its gradient in the scores.
        """
        values, grads = self._enumerate(scores).loss_and_grad(loss)
        return values, grads[self._SCORED]


class Rules(_Enumerated):
    """`itvcore.Rules` for up to 20 labels, computed by listing every label vector.

    Parameters
    ----------
    holds : callable
        Takes label vectors, as booleans of shape (m, L), and returns whether each is allowed.
    n_labels : int
        The number of labels, L.

    Examples
    --------
    >>> from itvcore import reference
    >>> rules = reference.Rules(lambda y: y.sum(axis=1) == 1, n_labels=4)
    >>> rules.count, rules.marginals([0, 0, 0, 0]).round(9).tolist()
    (4, [0.25, 0.25, 0.25, 0.25])
    """

    _SCORED, _OUTPUT = (..., 1), bool
    _names: list[str] | None = None

    def __init__(self, holds: Callable[[Bools], Bools], n_labels: int) -> None:
        self.n_labels = n_labels
        self._holds = holds
        self._outputs = _every_output(n_labels, 2)
        self._allowed = holds(self._outputs == 1)
        self.count = int(self._allowed.sum())

    @classmethod
    def from_clauses(cls, clauses: Iterable[Iterable[int]], n_labels: int) -> Self:
        """Make rules from a formula in conjunctive normal form.

        Parameters
        ----------
        clauses : list of lists of int
            Each clause must have a true literal: `j + 1` for label j, or its negative.
        n_labels : int
            The number of labels, L.

        Returns
        -------
        Rules
            The rules.
        """
        literals = [np.array(list(clause), dtype=int) for clause in clauses]

        def holds(y: Bools) -> Bools:
            result = np.ones(len(y), dtype=bool)
            for clause in literals:
                result &= (y[:, abs(clause) - 1] == (clause > 0)).any(axis=1)
            return result

        return cls(holds, n_labels)

    @classmethod
    def from_hierarchy(cls, parents: Any) -> Self:
        """Make the rules that each label implies its parents.

        Parameters
        ----------
        parents : list, column or dict
            For each label, its parent, a list of its parents, or -1 for none.

        Returns
        -------
        Rules
            The rules.
        """
        rows, names = number_parents(parents, None)
        lists = [[(-j - 1, p + 1) for p in own if p >= 0] for j, own in enumerate(rows)]
        rules = cls.from_clauses(itertools.chain(*lists), len(lists))
        rules._names = names
        return rules

    def check(self, y: ArrayLike) -> Bools:
        """Test whether label vectors obey the rules.

        Parameters
        ----------
        y : array-like of bool of shape (..., L)
            The label vectors.

        Returns
        -------
        ndarray of shape (...)
            True for each allowed vector.
        """
        y = np.asarray(*match_labels(self._names, y=y))
        return self._holds(y.reshape(-1, self.n_labels) == 1).reshape(y.shape[:-1])

    def relative_error(
        self, scores: ArrayLike, outcomes: ArrayLike, probs: ArrayLike
    ) -> RelativeError:
        """Compute u = KL(p ‖ q) and c = p(A) · KL(p|A ‖ q|A), for the allowed set A.

        Parameters
        ----------
        scores : array-like of shape (..., L)
            The logits of the model q.
        outcomes : array-like of bool of shape (m, L)
            The label vectors on which p is given.
        probs : array-like of shape (..., m)
            Their true probabilities.

        Returns
        -------
        RelativeError
            u, c and their gap, each of shape (...).
        """
        scores, outcomes, probs = match_outcomes(self._names, scores, outcomes, probs)
        model = self._enumerate(scores)
        is_output = (np.asarray(outcomes)[:, None] == self._outputs).all(axis=-1)
        p = np.asarray(probs, dtype=float) @ is_output
        p /= p.sum(axis=-1, keepdims=True)
        p_inside = p * self._allowed
        with np.errstate(all="ignore"):
            log_p_given = np.log(p_inside / p_inside.sum(axis=-1, keepdims=True))
            u = weigh(p, np.log(p) - model.log_q).sum(axis=-1).clip(0)
            c = weigh(p_inside, log_p_given - model.log_q_given(model.allowed)).sum(axis=-1).clip(0)
            gap = difference(c, u)
        return RelativeError(u, c, gap, gap > 1e-9 * np.maximum(1, u), np.zeros_like(u, dtype=bool))

    def _enumerate(self, scores: ArrayLike) -> "_Enumeration":
        on = np.asarray(match_labels(self._names, scores=scores)[0], dtype=float)
        return _Enumeration(np.stack([np.zeros_like(on), on], -1), self._outputs, self._allowed)


class SumRule(_Enumerated):
    """`itvcore.SumRule` for up to a million tuples of values, computed by listing them all.

    Parameters
    ----------
    totals : int or array-like of int of shape (...)
        Each row's total.

    Examples
    --------
    >>> from itvcore import reference
    >>> reference.SumRule(3).predict([[0, 0, 1], [0, 0, 2]]).tolist()
    [1, 2]
    """

    def __init__(self, totals: ArrayLike) -> None:
        self.totals = totals if hasattr(totals, "shape") else np.asarray(totals)

    def _enumerate(self, scores: ArrayLike) -> "_Enumeration":
        scores, totals = (np.asarray(x, dtype=float) for x in match_totals(scores, self.totals))
        outputs = _every_output(*scores.shape[-2:])
        return _Enumeration(scores, outputs, outputs.sum(axis=1) == totals[..., None])


class _Enumeration:
    """Independent softmax variables, as one distribution over the m listed outputs."""

    def __init__(self, scores: Floats, outputs: Integers, allowed: Bools) -> None:
        n_variables, n_values = scores.shape[-2:]
        self.outputs = outputs
        self.one_hot = np.eye(n_values)[outputs]
        log_weights = log_softmax(scores)
        with np.errstate(over="ignore"):
            log_q = log_weights[..., np.arange(n_variables), outputs].sum(axis=-1)
        self.log_q, self.allowed = np.broadcast_arrays(log_q, allowed)
        self.weights = np.exp(log_weights)

    def log_prob(self, event: Bools) -> Floats:
        return log_sum_exp(np.where(event, self.log_q, -np.inf))

    def log_q_given(self, event: Bools) -> Floats:
        log_prob = self.log_prob(event)
        if (too_low := ~(log_prob > LOWEST_LOG)).any():
            raise impossible(int(too_low.argmax()))
        return np.where(event, self.log_q - log_prob[..., None], -np.inf)

    def mean(self, distribution: Floats) -> Floats:
        return np.tensordot(distribution, self.one_hot, axes=1)

    def marginals(self, event: Bools) -> Floats:
        return self.mean(np.exp(self.log_q_given(event)))

    def best(self, log_weights: Floats) -> Integers:
        return np.array(self.outputs[log_weights.argmax(axis=-1)])

    def loss_and_grad(self, loss: str) -> tuple[Floats, Floats]:
        if loss not in ("nll", "libra"):
            raise ValueError(f"loss must be 'nll' or 'libra', not {loss!r}")
        if self.allowed.all():
            return np.zeros(self.log_q.shape[:-1]), np.zeros_like(self.weights)
        if loss == "nll":
            return -self.log_prob(self.allowed), self.weights - self.marginals(self.allowed)
        uniform = self.allowed / self.allowed.sum(axis=-1, keepdims=True)
        values = self.log_prob(~self.allowed) - (uniform * self.log_q).sum(axis=-1)
        return values, self.marginals(~self.allowed) - self.mean(uniform)


def log_softmax(scores: Floats) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        shifted: Floats = scores - scores.max(axis=-1, keepdims=True)
        return shifted - log_sum_exp(shifted)[..., None]


def impossible(row: int) -> InfeasibleError:
    return InfeasibleError(
        f"row {row} has no valid path or output, or only with scores so low that the reference "
        "takes them for -inf. The classes in itvcore itself are exact for any finite scores",
        row,
    )


def _every_output(n_variables: int, n_values: int) -> Integers:
    if n_values**n_variables > MAX_OUTPUTS:
        raise ValueError(
            f"{n_values}**{n_variables} outputs are past the reference's limit of {MAX_OUTPUTS:,}: "
            "use itvcore.Rules or itvcore.SumRule"
        )
    return np.array(list(itertools.product(range(n_values), repeat=n_variables)), dtype=np.intp)
