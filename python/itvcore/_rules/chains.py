"""Sequences of tags under permitted transitions."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from itvcore._core import rules as core
from itvcore._core.rules import Method
from itvcore._inputs.arrays import Array, as_numbers, broadcast, unwrap
from itvcore._inputs.batch import Allowed, as_allowed
from itvcore._inputs.constraints import match_sequences, match_transitions
from itvcore._inputs.names import match
from itvcore._inputs.scalars import Infeasible, Rng, rejects
from itvcore._rules.arguments import as_names, as_tags, composed
from itvcore._rules.arrays import as_flags, as_lengths
from itvcore._rules.constraint import Constraint
from itvcore._rules.problem import Problem, Query


class Chain(Constraint):
    """The constraint that only some tags may follow one another in a sequence.

    The model has an independent softmax over K tags at each of T positions. The methods condition
    it exactly on the sequence being valid, with the Viterbi and forward-backward algorithms.
    Transitions are permitted or forbidden, and have no weights. For a tagging scheme such as BIO,
    use `from_tags`.

    If `transitions` is a data frame, its columns name the tags. Its index, `start`, `end`, and the
    columns of scores and masks are then matched to them by name.

    Parameters
    ----------
    transitions : array-like of bool of shape (K, K)
        True in row i and column j if tag j may follow tag i.
    start : array-like of bool of shape (K,), optional
        The tags that may come first. By default, all may.
    end : array-like of bool of shape (K,), optional
        The tags that may come last. By default, all may.

    References
    ----------
    - Rabiner (1989). A tutorial on hidden Markov models and selected applications in speech
      recognition. Proceedings of the IEEE 77(2).

    Examples
    --------
    >>> import itvcore as itv
    >>> never_twice = itv.Chain([[True, True], [True, False]])
    >>> never_twice.predict([[0.0, 1.0], [0.0, 3.0], [0.0, 1.0]]).tolist()
    [0, 1, 0]
    """

    __module__ = "itvcore"
    _KIND = "chain"
    _LOSSES: ClassVar = {"nll": Method.NLL}

    def __init__(
        self,
        transitions: ArrayLike,
        *,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
    ) -> None:
        self._tags, (transitions, start, end) = match_transitions(transitions, start, end)
        rows = as_numbers(transitions, "transitions", booleans=True)
        n_tags = len(rows) if rows.ndim else 0
        if not 1 <= n_tags <= core.MAX_TAGS or rows.shape != (n_tags, n_tags):
            raise ValueError(
                f"transitions must have the shape (K, K), for 1 to {core.MAX_TAGS:,} tags, not "
                f"{rows.shape}"
            )
        every_tag = np.ones(n_tags, dtype=bool)
        self._transitions = as_flags(rows, "transitions", rows.shape)
        self._start = as_flags(every_tag if start is None else start, "start", (n_tags,))
        self._end = as_flags(every_tag if end is None else end, "end", (n_tags,))
        self._core = core.Chain(self._transitions.ravel(), self._start, self._end)

    @classmethod
    def from_tags(
        cls,
        tags: Iterable[str] | Mapping[Any, str],
        scheme: str | None = None,
        *,
        unused: Iterable[str] = (),
    ) -> Self:
        """Make the chain of a tagging scheme for spans, such as named entities.

        Parameters
        ----------
        tags : list of str, or dict
            The tags in the order of the scores, or a model's `id2label`. A tag is "O", a letter
            with a type such as "B-PER", "B_PER" or "PER-B", or a bare letter such as "B".
        scheme : {"BIO", "IOB1", "IOE1", "IOE2", "BIOES", "BILOU", "BMES"}, optional
            The tagging scheme. It may be left out if the names settle it. B, I and O alone don't,
            and nor do I, E and O.
        unused : list of str
            Tags such as "[PAD]" or "X", which keep their columns and are never output.

        Returns
        -------
        Chain
            The chain that permits the scheme's well-formed sequences.

        Raises
        ------
        ValueError
            If the scheme is needed. Or if a tag that isn't in `unused` doesn't belong to the
            scheme, or can occur in no valid sequence, as "I-PER" without "B-PER" under BIO.

        References
        ----------
        - Tjong Kim Sang and Veenstra (1999). Representing text chunks. EACL.
        - Ratinov and Roth (2009). Design challenges and misconceptions in named entity recognition.
          CoNLL.

        Examples
        --------
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B-PER", "I-PER", "[PAD]"], "BIO", unused=["[PAD]"])
        >>> bio.check([[0, 2], [1, 2], [0, 3]]).tolist()
        [False, True, False]
        """
        if not isinstance(scheme, str | None):
            raise TypeError(f"scheme must be a name such as 'BIO', not {scheme!r:.60}")
        names, others = as_tags(tags), as_names(unused, "unused", ordered=False)
        transitions, start, end = core.read_tags(composed(names), scheme, composed(others))
        chain = cls(transitions.reshape(len(names), -1), start=start, end=end)
        chain._tags = names
        return chain

    @property
    def n_tags(self) -> int:
        """K, the number of tags."""
        return len(self._start)

    @property
    def tags(self) -> list[str] | None:
        """The tags' names, if the chain was made from them."""
        return None if self._tags is None else list(self._tags)

    @property
    def transitions(self) -> Array:
        """Read-only booleans of shape (K, K): true in row i, column j if j may follow i."""
        return self._transitions

    @property
    def start(self) -> Array:
        """Read-only booleans of shape (K,): the tags that may come first."""
        return self._start

    @property
    def end(self) -> Array:
        """Read-only booleans of shape (K,): the tags that may come last."""
        return self._end

    def predict(
        self,
        scores: ArrayLike,
        allowed: Allowed = None,
        *,
        lengths: ArrayLike | None = None,
        infeasible: Infeasible = "raise",
    ) -> Array:
        """Find the most probable valid sequence, with the Viterbi algorithm.

        Of tied sequences, the lexicographically first wins.

        Parameters
        ----------
        scores : array-like of shape (..., T, K)
            The logits of the K tags at each of T positions.
        allowed : array-like of bool of shape (..., T, K), or Bitmask, optional
            The tags that each position may have. It broadcasts with the scores.
        lengths : array-like of int of shape (...), optional
            The length of each sequence. Positions past it are ignored.
        infeasible : {"raise", "reject"}
            For a row with no valid sequence: raise `InfeasibleError`, or reject the row.

        Returns
        -------
        ndarray of int64 of shape (..., T)
            The tags, with -1 past each length and throughout a rejected row.

        Examples
        --------
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B", "I"], "BIO")
        >>> bio.predict([[1, 0, 0], [0, 0, 5], [0, 0, 0]], lengths=2).tolist()
        [1, 2, -1]
        """
        return self._problem(scores, allowed, lengths, infeasible).outputs(Method.PREDICT)

    def log_prob_allowed(
        self,
        scores: ArrayLike,
        allowed: Allowed = None,
        *,
        lengths: ArrayLike | None = None,
        infeasible: Infeasible = "raise",
    ) -> Any:
        """Compute ln P, where P is the probability that the model's sequence is valid.

        Parameters
        ----------
        scores : array-like of shape (..., T, K)
            The logits of the K tags at each of T positions.
        allowed : array-like of bool of shape (..., T, K), or Bitmask, optional
            The tags that each position may have. It broadcasts with the scores.
        lengths : array-like of int of shape (...), optional
            The length of each sequence. Positions past it are ignored.
        infeasible : {"raise", "reject"}
            For a row with no valid sequence: raise `InfeasibleError`, or reject the row.

        Returns
        -------
        ndarray of shape (...)
            ln P for each row, or -inf for a rejected one. It is float32 for floating-point scores
            of up to 32 bits, and otherwise float64.

        Examples
        --------
        >>> import numpy as np
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B", "I"], "BIO")
        >>> round(9 * float(np.exp(bio.log_prob_allowed(np.zeros((2, 3))))), 9)
        5.0
        """
        return self._problem(scores, allowed, lengths, infeasible).log_prob_allowed()

    def marginals(
        self,
        scores: ArrayLike,
        allowed: Allowed = None,
        *,
        lengths: ArrayLike | None = None,
        infeasible: Infeasible = "raise",
    ) -> Array:
        """Compute each tag's probability at each position, given that the sequence is valid.

        Parameters
        ----------
        scores : array-like of shape (..., T, K)
            The logits of the K tags at each of T positions.
        allowed : array-like of bool of shape (..., T, K), or Bitmask, optional
            The tags that each position may have. It broadcasts with the scores.
        lengths : array-like of int of shape (...), optional
            The length of each sequence. Positions past it are ignored.
        infeasible : {"raise", "reject"}
            For a row with no valid sequence: raise `InfeasibleError`, or reject the row.

        Returns
        -------
        ndarray of shape (..., T, K)
            The probabilities, with 0 past each length and throughout a rejected row. They are
            float32 for floating-point scores of up to 32 bits, and otherwise float64.

        Examples
        --------
        >>> import numpy as np
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B", "I"], "BIO")
        >>> bio.marginals(np.zeros((2, 3))).round(9).tolist()
        [[0.4, 0.6, 0.0], [0.4, 0.4, 0.2]]
        """
        return self._problem(scores, allowed, lengths, infeasible).per_score(Method.MARGINALS)

    def sample(  # type: ignore[override]
        self,
        scores: ArrayLike,
        allowed: Allowed = None,
        *,
        lengths: ArrayLike | None = None,
        infeasible: Infeasible = "raise",
        rng: Rng = None,
    ) -> Array:
        """Draw a sequence for each row, exactly from the model given that it is valid.

        Parameters
        ----------
        scores : array-like of shape (..., T, K)
            The logits of the K tags at each of T positions.
        allowed : array-like of bool of shape (..., T, K), or Bitmask, optional
            The tags that each position may have. It broadcasts with the scores.
        lengths : array-like of int of shape (...), optional
            The length of each sequence. Positions past it are ignored.
        infeasible : {"raise", "reject"}
            For a row with no valid sequence: raise `InfeasibleError`, or reject the row.
        rng : int, numpy.random.Generator or None
            The seed, or a generator to draw one from. None takes a new seed.

        Returns
        -------
        ndarray of int64 of shape (..., T)
            The tags, with -1 past each length and throughout a rejected row.

        Examples
        --------
        >>> import numpy as np
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B", "I"], "BIO")
        >>> bool(bio.check(bio.sample(np.zeros((100, 20, 3)), rng=0)).all())
        True
        """
        return self._problem(scores, allowed, lengths, infeasible).sample(rng)

    def loss_and_grad(  # type: ignore[override]
        self,
        scores: ArrayLike,
        allowed: Allowed = None,
        *,
        lengths: ArrayLike | None = None,
        infeasible: Infeasible = "raise",
        loss: str = "nll",
    ) -> tuple[Any, Array]:
        """Compute -ln P, where P is the probability of a valid sequence, and its gradient.

        The gradient is the softmax minus the marginals. To train on partly annotated text, pass a
        mask that allows only the known tag at each annotated position.

        Parameters
        ----------
        scores : array-like of shape (..., T, K)
            The logits of the K tags at each of T positions.
        allowed : array-like of bool of shape (..., T, K), or Bitmask, optional
            The tags that each position may have. It broadcasts with the scores.
        lengths : array-like of int of shape (...), optional
            The length of each sequence. Positions past it are ignored.
        infeasible : {"raise", "reject"}
            For a row with no valid sequence: raise `InfeasibleError`, or reject the row.
        loss : {"nll"}
            The loss. A chain has no other.

        Returns
        -------
        values : ndarray of float64 of shape (...)
            The loss of each row, or 0 for a rejected one.
        grads : ndarray of shape (..., T, K)
            The gradient in the scores, in the dtype of `marginals`, with 0 past each length and
            throughout a rejected row.

        Examples
        --------
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B", "I"], "BIO")
        >>> value, grad = bio.loss_and_grad([[0.0, 0.0, 0.0]])
        >>> round(float(value), 4), grad.round(4).tolist()
        (0.4055, [[-0.1667, -0.1667, 0.3333]])
        """
        return self._problem(scores, allowed, lengths, infeasible).loss_and_grad(self._loss(loss))

    def check(self, tags: ArrayLike, *, lengths: ArrayLike | None = None) -> Any:
        """Test whether sequences of tags are valid.

        Parameters
        ----------
        tags : array-like of int of shape (..., T)
            The tags' numbers. A rejected sequence, which is all -1, is not valid.
        lengths : array-like of int of shape (...), optional
            The length of each sequence. Positions past it are ignored.

        Returns
        -------
        ndarray of bool of shape (...)
            True for each valid sequence.

        Raises
        ------
        ValueError
            If a tag within its sequence's length is outside 0 to K - 1.

        Examples
        --------
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B", "I"], "BIO")
        >>> bio.check([[1, 2, -1], [0, 2, 2]], lengths=[2, 3]).tolist()
        [True, False]
        """
        inputs = {"tags": tags, "lengths": lengths}
        (tags, lengths), _ = match(inputs, per_row=["tags"], per_sequence=["lengths"])
        numbers = as_numbers(tags, "tags", booleans=True)
        if numbers.ndim == 0:
            raise ValueError("tags must have the shape (..., T), not ()")
        ends = as_lengths(numbers.shape[-1] if lengths is None else lengths, numbers.shape[-1])
        valid = np.ones(broadcast(tags=numbers.shape[:-1], lengths=ends.shape), bool)
        if numbers.size:
            self._core.check(numbers, ends, valid)
        return unwrap(valid)

    def __repr__(self) -> str:
        return f"<Chain: n_tags={self.n_tags}, {self._transitions.sum()} transitions>"

    def _state(self) -> dict[str, Any]:
        ends = {"start": self._start.tolist(), "end": self._end.tolist()}
        return {"tags": self.tags, "transitions": self._transitions.tobytes(), **ends}

    def _restore(self, state: dict[str, Any]) -> None:
        start, end, tags = state["start"], state["end"], state["tags"]
        transitions = np.frombuffer(state["transitions"], np.uint8).reshape(len(start), -1)
        Chain.__init__(self, transitions, start=start, end=end)
        self._tags = None if tags is None else as_tags(tags)
        if tags is not None and len(tags) != self.n_tags:
            raise ValueError(f"it has {len(tags)} names for {self.n_tags} tags")

    def _problem(
        self, scores: ArrayLike, allowed: Any = None, lengths: Any = None, infeasible: str = "raise"
    ) -> Problem:
        scores, allowed, lengths = match_sequences(self._tags, scores, allowed, lengths)
        array = as_numbers(scores, "scores")
        if array.ndim < 2 or array.shape[-1] != self.n_tags:
            raise ValueError(
                f"scores must have the shape (..., T, {self.n_tags}), with the chain's tags on its "
                f"last axis, not {array.shape}"
            )
        mask, mask_shape = as_allowed(allowed, self.n_tags)
        *leading, n_positions = broadcast(scores=array.shape[:-1], allowed=mask_shape)
        ends = None if lengths is None else as_lengths(lengths, n_positions)
        shape = broadcast(scores=tuple(leading), lengths=() if ends is None else ends.shape)
        answer = functools.partial(self._core.answer, n_positions, mask, ends, rejects(infeasible))
        row_shape = (n_positions, self.n_tags)
        return Problem(answer if n_positions else _answer_empty, array, shape, row_shape)


def _answer_empty(query: Query, scores: Array) -> None:
    """Sequences of no positions are valid, so ln P and the loss are 0."""
    (query.out if query.values is None else query.values).fill(0)
