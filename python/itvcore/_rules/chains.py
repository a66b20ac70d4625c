"""Sequences of tags under permitted transitions."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from itvcore._core import rules as core
from itvcore._core.rules import Method
from itvcore._inputs.arrays import Array, Shape, as_numbers, broadcast, unwrap
from itvcore._inputs.batch import Allowed, as_allowed
from itvcore._inputs.constraints import match_sequences, match_transitions
from itvcore._inputs.scalars import Infeasible, Rng, rejects
from itvcore._rules.arguments import as_names, as_tags, composed
from itvcore._rules.arrays import as_flags, as_lengths, as_where
from itvcore._rules.constraint import Constraint
from itvcore._rules.problem import Problem, Query

# `lengths` and `where`, as the core takes them.
Positions: TypeAlias = tuple[Array | None, Array | None]


class Chain(Constraint):
    """The constraint that only some tags may follow one another in a sequence.

    The model has an independent softmax over K tags at each of T positions. The methods condition
    it exactly on the sequence being valid, with the Viterbi and forward-backward algorithms.
    Transitions are permitted or forbidden, and have no weights. For a tagging scheme such as BIO,
    use `from_tags`. An empty sequence is valid, and a chain can be pickled.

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
    _FORMAT = 2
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
        self._transitions = as_flags(rows, "transitions", rows.shape)
        self._start = as_flags(start, "start", (n_tags,))
        self._end = as_flags(end, "end", (n_tags,))
        self._core = core.Chain(self._transitions.ravel(), self._start, self._end)
        self._tagging: core.Tagging | None = None
        self._unused: list[str] = []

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
        tagging = core.Tagging(composed(names), scheme, composed(others))
        transitions, start, end = tagging.transitions()
        chain = cls(transitions.reshape(len(names), -1), start=start, end=end)
        chain._tags, chain._tagging, chain._unused = names, tagging, others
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
    def scheme(self) -> str | None:
        """The tagging scheme, such as "BIO", if the chain was made by `from_tags`."""
        return None if self._tagging is None else self._tagging.scheme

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
        where: ArrayLike | None = None,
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
        where : array-like of bool of shape (..., T), optional
            The positions that the chain runs over. It skips the others, whatever they hold.
        infeasible : {"raise", "reject"}
            For a row with no valid sequence: raise `InfeasibleError`, or reject the row.

        Returns
        -------
        ndarray of int64 of shape (..., T)
            The tags, with -1 at ignored positions and throughout a rejected row.

        Examples
        --------
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B", "I"], "BIO")
        >>> bio.predict([[1, 0, 0], [0, 0, 5], [0, 0, 0]], lengths=2).tolist()
        [1, 2, -1]
        >>> bio.predict([[1, 0, 0], [9, 0, 0], [0, 0, 5]], where=[True, False, True]).tolist()
        [1, -1, 2]
        """
        return self._problem(scores, allowed, lengths, where, infeasible).outputs(Method.PREDICT)

    def log_prob_allowed(
        self,
        scores: ArrayLike,
        allowed: Allowed = None,
        *,
        lengths: ArrayLike | None = None,
        where: ArrayLike | None = None,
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
        where : array-like of bool of shape (..., T), optional
            The positions that the chain runs over. It skips the others, whatever they hold.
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
        return self._problem(scores, allowed, lengths, where, infeasible).log_prob_allowed()

    def marginals(
        self,
        scores: ArrayLike,
        allowed: Allowed = None,
        *,
        lengths: ArrayLike | None = None,
        where: ArrayLike | None = None,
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
        where : array-like of bool of shape (..., T), optional
            The positions that the chain runs over. It skips the others, whatever they hold.
        infeasible : {"raise", "reject"}
            For a row with no valid sequence: raise `InfeasibleError`, or reject the row.

        Returns
        -------
        ndarray of shape (..., T, K)
            The probabilities, with 0 at ignored positions and throughout a rejected row. They are
            float32 for floating-point scores of up to 32 bits, and otherwise float64.

        Examples
        --------
        >>> import numpy as np
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B", "I"], "BIO")
        >>> bio.marginals(np.zeros((2, 3))).round(9).tolist()
        [[0.4, 0.6, 0.0], [0.4, 0.4, 0.2]]
        """
        problem = self._problem(scores, allowed, lengths, where, infeasible)
        return problem.per_score(Method.MARGINALS)

    def sample(  # type: ignore[override]
        self,
        scores: ArrayLike,
        allowed: Allowed = None,
        *,
        lengths: ArrayLike | None = None,
        where: ArrayLike | None = None,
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
        where : array-like of bool of shape (..., T), optional
            The positions that the chain runs over. It skips the others, whatever they hold.
        infeasible : {"raise", "reject"}
            For a row with no valid sequence: raise `InfeasibleError`, or reject the row.
        rng : int, numpy.random.Generator or None
            The seed, or a generator to draw one from. None takes a new seed.

        Returns
        -------
        ndarray of int64 of shape (..., T)
            The tags, with -1 at ignored positions and throughout a rejected row.

        Examples
        --------
        >>> import numpy as np
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B", "I"], "BIO")
        >>> bool(bio.check(bio.sample(np.zeros((100, 20, 3)), rng=0)).all())
        True
        """
        return self._problem(scores, allowed, lengths, where, infeasible).sample(rng)

    def loss_and_grad(  # type: ignore[override]
        self,
        scores: ArrayLike,
        allowed: Allowed = None,
        *,
        lengths: ArrayLike | None = None,
        where: ArrayLike | None = None,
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
        where : array-like of bool of shape (..., T), optional
            The positions that the chain runs over. It skips the others, whatever they hold.
        infeasible : {"raise", "reject"}
            For a row with no valid sequence: raise `InfeasibleError`, or reject the row.
        loss : {"nll"}
            The loss. A chain has no other.

        Returns
        -------
        values : ndarray of float64 of shape (...)
            The loss of each row, or 0 for a rejected one.
        grads : ndarray of shape (..., T, K)
            The gradient in the scores, in the dtype of `marginals`, with 0 at ignored positions and
            throughout a rejected row.

        Examples
        --------
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B", "I"], "BIO")
        >>> value, grad = bio.loss_and_grad([[0.0, 0.0, 0.0]])
        >>> round(float(value), 4), grad.round(4).tolist()
        (0.4055, [[-0.1667, -0.1667, 0.3333]])
        """
        problem = self._problem(scores, allowed, lengths, where, infeasible)
        return problem.loss_and_grad(self._loss(loss))

    def check(
        self, tags: ArrayLike, *, lengths: ArrayLike | None = None, where: ArrayLike | None = None
    ) -> Any:
        """Test whether sequences of tags are valid.

        Parameters
        ----------
        tags : array-like of int of shape (..., T)
            The tags' numbers. A rejected sequence, which is all -1, is not valid.
        lengths : array-like of int of shape (...), optional
            The length of each sequence. Positions past it are ignored.
        where : array-like of bool of shape (..., T), optional
            The positions that the chain runs over. It skips the others, whatever they hold.

        Returns
        -------
        ndarray of bool of shape (...)
            True for each valid sequence.

        Raises
        ------
        ValueError
            If a tag that isn't ignored is outside 0 to K - 1.

        Examples
        --------
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B", "I"], "BIO")
        >>> bio.check([[1, 2, -1], [0, 2, 2]], lengths=[2, 3]).tolist()
        [True, False]
        """
        numbers, positions, shape = _read_tags(tags, lengths, where)
        valid = np.ones(shape, bool)
        if numbers.size:
            self._core.check(numbers, positions, valid)
        return unwrap(valid)

    def spans(
        self, tags: ArrayLike, *, lengths: ArrayLike | None = None, where: ArrayLike | None = None
    ) -> list[Any]:
        """Find the spans, such as named entities, that sequences of tags spell.

        In an invalid sequence only the well-formed spans count, as in seqeval's strict mode. So
        under BIO, "O I-PER" has none.

        Parameters
        ----------
        tags : array-like of int of shape (..., T)
            The tags' numbers. A rejected sequence, which is all -1, has no span.
        lengths : array-like of int of shape (...), optional
            The length of each sequence. Positions past it are ignored.
        where : array-like of bool of shape (..., T), optional
            The positions that the chain runs over. It skips the others, whatever they hold.

        Returns
        -------
        list
            For each sequence a list of (type, start, stop), nested as the leading axes are. A span
            has its first tag at `start` and its last at `stop - 1`, counting all T positions. The
            type of bare letters is "".

        Raises
        ------
        ValueError
            If the chain has no `scheme`, or a tag that isn't ignored is outside 0 to K - 1.

        Examples
        --------
        >>> import itvcore as itv
        >>> bio = itv.Chain.from_tags(["O", "B-PER", "I-PER"], "BIO")
        >>> bio.spans([[1, 2, 1], [0, 2, 0]])
        [[('PER', 0, 2), ('PER', 2, 3)], []]
        >>> bio.spans([-1, 1, -1, 2], where=[False, True, False, True])
        [('PER', 1, 4)]
        """
        if self._tagging is None:
            raise ValueError(
                "this chain has no tagging scheme, so it knows no spans: make it with "
                "Chain.from_tags(tags, scheme), for example from this one's .tags"
            )
        numbers, positions, shape = _read_tags(tags, lengths, where)
        spans = self._core.spans(self._tagging, numbers, positions, shape)
        return list(np.fromiter(spans, object).reshape(shape).tolist())

    def __repr__(self) -> str:
        return f"<Chain: n_tags={self.n_tags}, {self._transitions.sum()} transitions>"

    def _state(self) -> dict[str, Any]:
        ends = {"start": self._start.tolist(), "end": self._end.tolist()}
        names = {"tags": self.tags, "scheme": self.scheme, "unused": self._unused}
        return {**names, "transitions": self._transitions.tobytes(), **ends}

    def _restore(self, state: dict[str, Any]) -> None:
        start, end, tags = state["start"], state["end"], state["tags"]
        transitions = np.frombuffer(state["transitions"], np.uint8).reshape(len(start), -1)
        Chain.__init__(self, transitions, start=start, end=end)
        self._tags = None if tags is None else as_tags(tags)
        if tags is not None and len(tags) != self.n_tags:
            raise ValueError(f"it has {len(tags)} names for {self.n_tags} tags")
        if (scheme := state["scheme"]) is not None:
            self._unused = state["unused"]
            self._tagging = core.Tagging(composed(tags), scheme, composed(self._unused))

    def _check_shape(self, shape: Shape, name: str) -> None:
        if len(shape) < 2 or shape[-1] != self.n_tags:
            raise ValueError(
                f"{name} must have the shape (..., T, {self.n_tags}), with the chain's tags on its "
                f"last axis, not {shape}"
            )

    def _problem(
        self,
        scores: ArrayLike,
        allowed: Any = None,
        lengths: Any = None,
        where: Any = None,
        infeasible: str = "raise",
    ) -> Problem:
        inputs = {"scores": scores, "allowed": allowed, "lengths": lengths, "where": where}
        scores, allowed, lengths, where = match_sequences(self._tags, inputs)
        array = as_numbers(scores, "scores")
        self._check_shape(array.shape, "scores")
        mask, mask_shape = as_allowed(allowed, self.n_tags)
        shape = broadcast(scores=array.shape[:-1], allowed=mask_shape)
        n_positions = shape[-1]
        positions, shape = _read_positions("scores", shape, lengths, where)
        answer = functools.partial(
            self._core.answer, n_positions, mask, positions, rejects(infeasible)
        )
        row_shape = (n_positions, self.n_tags)
        return Problem(answer if n_positions else _answer_empty, array, shape, row_shape)


def _read_tags(tags: Any, lengths: Any, where: Any) -> tuple[Array, Positions, Shape]:
    tags, lengths, where = match_sequences(None, {"tags": tags, "lengths": lengths, "where": where})
    numbers = as_numbers(tags, "tags", booleans=True)
    if numbers.ndim == 0:
        raise ValueError("tags must have the shape (..., T), not ()")
    return numbers, *_read_positions("tags", numbers.shape, lengths, where)


def _read_positions(name: str, shape: Shape, lengths: Any, where: Any) -> tuple[Positions, Shape]:
    """For an input of shape (..., T). Also gives the shape to which the sequences broadcast."""
    if lengths is None and where is None:
        return (None, None), shape[:-1]
    shapes = {name: shape[:-1]}
    if lengths is not None:
        lengths = as_lengths(lengths, shape[-1])
        shapes["lengths"] = lengths.shape
    if where is not None:
        where = as_where(where, shape)
        shapes["where"] = where.shape[:-1]
    return (lengths, where), broadcast(**shapes)


def _answer_empty(query: Query, scores: Array) -> None:
    """Sequences of no positions are valid, so ln P and the loss are 0."""
    (query.out if query.values is None else query.values).fill(0)
