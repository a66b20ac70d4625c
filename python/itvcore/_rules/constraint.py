"""What rules, sums and chains share, which is all that `itvcore.torch` needs of a constraint."""

import abc
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from itvcore._core.rules import Method
from itvcore._inputs.arrays import Array
from itvcore._inputs.scalars import Rng
from itvcore._inputs.spellings import letters
from itvcore._rules.problem import Problem
from itvcore._stored.pickles import Stored


class Constraint(Stored, abc.ABC):
    """A set of allowed outputs, on which a model of independent variables is conditioned."""

    # Its name in an exported torch program, so it can never change.
    _KIND: ClassVar[str]
    # Of the scores of one row.
    _N_AXES: ClassVar[int] = 2
    _LOSSES: ClassVar[dict[str, Method]] = {"nll": Method.NLL, "libra": Method.LIBRA}

    @abc.abstractmethod
    def _problem(self, scores: ArrayLike) -> Problem: ...

    def _passed_to(self, function: Any, *arguments: Any) -> Any:
        """For `torch.compile`, which may take an object as a constant only through a method."""
        return function(self, *arguments)

    def log_prob_allowed(self, scores: ArrayLike) -> Any:
        """Compute ln P, where P is the probability that the model's output obeys the constraint.

        Parameters
        ----------
        scores : array-like
            Logits of shape (..., L) for `Rules`, or (..., n_variables, n_values) for `SumRule`.

        Returns
        -------
        ndarray of shape (...)
            ln P for each row, which is -inf if scores of -inf leave no allowed output. It is
            float32 for floating-point scores of up to 32 bits, and otherwise float64.

        Examples
        --------
        >>> import math
        >>> import itvcore as itv
        >>> round(math.exp(itv.Rules.from_clauses([[1, 2]]).log_prob_allowed([0.0, 0.0])), 9)
        0.75
        """
        return self._problem(scores).log_prob_allowed()

    def marginals(self, scores: ArrayLike) -> Array:
        """Compute the probability of each label or value, given the constraint.

        To make a decision, use `predict`: thresholding the marginals can give a forbidden output.

        Parameters
        ----------
        scores : array-like
            Logits of shape (..., L) for `Rules`, or (..., n_variables, n_values) for `SumRule`.

        Returns
        -------
        ndarray
            The probabilities, in the shape of the scores. They are float32 for floating-point
            scores of up to 32 bits, and otherwise float64.

        Raises
        ------
        InfeasibleError
            If scores of -inf leave a row with no allowed output.

        Examples
        --------
        >>> import itvcore as itv
        >>> itv.Rules.from_clauses([[1, 2]]).marginals([0.0, 0.0]).round(3).tolist()
        [0.667, 0.667]
        """
        return self._problem(scores).per_score(Method.MARGINALS)

    def predict(self, scores: ArrayLike) -> Array:
        """Find the most probable output that obeys the constraint.

        Parameters
        ----------
        scores : array-like
            Logits of shape (..., L) for `Rules`, or (..., n_variables, n_values) for `SumRule`.

        Returns
        -------
        ndarray
            Booleans of shape (..., L) for `Rules`, or int64 values of shape (..., n_variables) for
            `SumRule`.

        Raises
        ------
        InfeasibleError
            If scores of -inf leave a row with no allowed output.

        Examples
        --------
        >>> import itvcore as itv
        >>> itv.Rules.from_clauses([[-1, -2]]).predict([1.0, 2.0]).tolist()
        [False, True]
        """
        return self._problem(scores).outputs(Method.PREDICT)

    def sample(self, scores: ArrayLike, rng: Rng = None) -> Array:
        """Draw an output for each row, exactly from the model given the constraint.

        For many draws of one row, repeat it with `numpy.broadcast_to`, which copies nothing.

        Parameters
        ----------
        scores : array-like
            Logits of shape (..., L) for `Rules`, or (..., n_variables, n_values) for `SumRule`.
        rng : int, numpy.random.Generator or None
            The seed, or a generator to draw one from. None takes a new seed.

        Returns
        -------
        ndarray
            Booleans of shape (..., L) for `Rules`, or int64 values of shape (..., n_variables) for
            `SumRule`.

        Raises
        ------
        InfeasibleError
            If scores of -inf leave a row with no allowed output.

        Examples
        --------
        >>> import numpy as np
        >>> import itvcore as itv
        >>> itv.SumRule(14).sample(np.zeros((3, 2, 10)), rng=0).sum(axis=-1).tolist()
        [14, 14, 14]
        """
        return self._problem(scores).sample(rng)

    def loss_and_grad(self, scores: ArrayLike, loss: str = "nll") -> tuple[Any, Array]:
        """Compute a loss for learning from the constraint alone, and its gradient in the scores.

        Let P be the probability that the model's output obeys the constraint. "nll" is -ln P, known
        as the semantic loss. "libra" is ln(1 - P) minus the mean log-probability of the allowed
        outputs. With independent variables Libra can converge to a small P, so prefer "nll".

        Parameters
        ----------
        scores : array-like
            Logits of shape (..., L) for `Rules`, or (..., n_variables, n_values) for `SumRule`.
        loss : {"nll", "libra"}
            The loss. "libra" needs finite scores.

        Returns
        -------
        values : ndarray of float64 of shape (...)
            The loss of each row.
        grads : ndarray
            The gradient of each row's loss, in the shape of the scores and the dtype of
            `marginals`.

        Raises
        ------
        InfeasibleError
            If scores of -inf leave a row with no allowed output.

        References
        ----------
        - Xu, Zhang, Friedman, Liang and Van den Broeck (2018). A semantic loss function for deep
          learning with symbolic knowledge. ICML.
        - Zombori (2025). Learning from constraints. Lecture slides.

        Examples
        --------
        >>> import itvcore as itv
        >>> value, grad = itv.Rules.from_clauses([[1, 2]]).loss_and_grad([0.0, 0.0])
        >>> round(float(value), 4), grad.round(4).tolist()
        (0.2877, [-0.1667, -0.1667])
        """
        return self._problem(scores).loss_and_grad(self._loss(loss))

    def _loss(self, loss: object) -> Method:
        if type(loss) is str and loss in self._LOSSES:
            return self._LOSSES[loss]
        name = letters(loss).removesuffix("()") if isinstance(loss, str) else None
        if name in self._LOSSES:
            return self._LOSSES[name]
        known = " or ".join(map(repr, self._LOSSES))
        kind = TypeError if name is None else ValueError
        raise kind(f"loss must be {known} for a {type(self).__name__} constraint, not {loss!r:.60}")
