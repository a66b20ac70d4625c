"""Variables that must add up to a given total."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from itvcore._core.rules import answer_sum
from itvcore._inputs.arrays import as_numbers, broadcast
from itvcore._inputs.constraints import match_totals
from itvcore._inputs.frames import Named, as_list, axis_names
from itvcore._rules.arrays import as_totals
from itvcore._rules.constraint import Constraint
from itvcore._rules.problem import Problem


class SumRule(Constraint):
    """The constraint that several variables add up to a known total.

    The methods take scores of shape (..., n_variables, n_values). Each variable has its own softmax
    over the values 0 to `n_values - 1`, and the methods condition these on the total exactly. A
    `SumRule` can be pickled.

    Parameters
    ----------
    totals : int or array-like of int
        Each row's total, in a shape that broadcasts with the scores' leading axes. If both name
        their rows, those are matched by name.

    Raises
    ------
    InfeasibleError
        If a total is negative or not a whole number. The methods raise it for a total that the
        variables can't reach.

    References
    ----------
    - Zombori (2025). Learning from constraints. Lecture slides.
    - Manhaeve, Dumančić, Kimmig, Demeester and De Raedt (2018). DeepProbLog: neural probabilistic
      logic programming. NeurIPS. It has the task of learning digits from their sums.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.SumRule(3).predict([[0.0, 1.0, 0.0], [2.0, 0.0, 0.0]]).tolist()
    [1, 2]
    """

    __module__ = "itvcore"
    _KIND = "sum"

    def __init__(self, totals: ArrayLike) -> None:
        self._totals = as_totals(totals)
        self._index = [x if x is None else as_list(x) for x in axis_names(totals)]

    def __repr__(self) -> str:
        return f"SumRule({np.array2string(self._totals, separator=', ', threshold=20)})"

    def _state(self) -> dict[str, Any]:
        state = {"shape": self._totals.shape, "totals": self._totals.ravel().tolist()}
        index = [names and list(map(str, names)) for names in self._index]
        return {**state, "index": index} if index else state

    def _restore(self, state: dict[str, Any]) -> None:
        self._totals = as_totals(state["totals"]).reshape(state["shape"])
        self._index = state.get("index", [])

    def _problem(self, scores: ArrayLike) -> Problem:
        index = self._index
        totals = Named(self._totals, index[0], index[-1]) if index else self._totals
        scores, totals = match_totals(scores, totals)
        array = as_numbers(scores, "scores")
        if array.ndim < 2:
            raise ValueError(
                f"scores must have the shape (..., n_variables, n_values), not {array.shape}"
            )
        leading, row_shape = array.shape[:-2], array.shape[-2:]
        rows = array.reshape(*leading, row_shape[0] * row_shape[1])
        shape = broadcast(scores=leading, totals=self._totals.shape)
        answer = functools.partial(answer_sum, np.asarray(totals), *row_shape)
        return Problem(answer, rows, shape, row_shape)
