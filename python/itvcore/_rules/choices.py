"""A closed set of answers for a language model."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from itvcore._core import MAX_LABELS
from itvcore._core import audit as core_audit
from itvcore._core import rules as core
from itvcore._inputs.arrays import Array, as_numbers, new_array
from itvcore._inputs.masks import Bitmask, n_words
from itvcore._inputs.names import by_number
from itvcore._inputs.scalars import as_count
from itvcore._inputs.tensors import is_tensor
from itvcore._rules.arguments import items_of
from itvcore._stored.pickles import Stored


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class ChoiceScores(Stored):
    """A language model's two distributions over a set of answers, as `Choices.score` returns them.

    Let q(y) be the model's probability of the answer y with its end token, and A the set.

    Attributes
    ----------
    conditional : ndarray of float64
        For each answer, q(y) / q(A): its probability given that the output is one of the answers.
    local : ndarray of float64
        For each answer, its probability if each token is sampled from those allowed at its step.
    greedy : int
        The number of the answer that taking the best allowed token at each step gives. Of tied
        tokens, the lowest wins.
    log_prob_allowed : float
        ln q(A).
    total_variation : float
        Half the sum of the absolute differences between `local` and `conditional`.
    kl : float
        KL(local ‖ conditional), in nats.
    log_conditional, log_local : ndarray of float64
        The logarithms, which stay finite where a probability underflows.
    """

    __module__ = "itvcore.results"

    conditional: Array
    local: Array
    greedy: int
    log_prob_allowed: float
    total_variation: float
    kl: float
    log_conditional: Array = dataclasses.field(repr=False)
    log_local: Array = dataclasses.field(repr=False)


class Choices(Stored):
    """The constraint that a language model outputs one of a closed set of answers.

    `allowed` gives the mask for each step of decoding. Masking each step is not the same as
    conditioning the model on the set, and `score` computes both distributions. `len(choices)` is
    the number of answers.

    Parameters
    ----------
    sequences : list of lists of int
        Each answer's tokens, without `end`. An answer may be empty, or a prefix of another.
    n_tokens : int
        The size of the vocabulary.
    end : int
        The token that is appended to each answer, usually the tokenizer's `eos_token_id`.

    Raises
    ------
    ValueError
        If there is no answer, or one is repeated, or holds `end` or a token out of range.

    See Also
    --------
    - `itvcore.torch.ChoicesProcessor`, for transformers' `generate`.

    Examples
    --------
    >>> import itvcore as itv
    >>> itv.Choices([[1], [1, 2], [3]], n_tokens=4, end=0)
    <Choices: 3 answers over 4 tokens, end=0>
    """

    __module__ = "itvcore"

    def __init__(self, sequences: Iterable[ArrayLike], n_tokens: int, *, end: int) -> None:
        self._n_tokens = as_count(n_tokens, "n_tokens", 1, MAX_LABELS)
        self._end = as_count(end, "end", 0, self._n_tokens - 1)
        answers = items_of(sequences, "sequences", "a list of lists of tokens", ordered=True)
        self._core = core.Choices(answers, self._n_tokens, self._end)

    @property
    def n_tokens(self) -> int:
        """The size of the vocabulary."""
        return self._n_tokens

    @property
    def end(self) -> int:
        """The token that follows each answer."""
        return self._end

    @property
    def max_length(self) -> int:
        """The number of tokens in the longest answer, with `end`: the steps that decoding needs."""
        return self._core.max_length

    def allowed(self, generated: ArrayLike) -> Bitmask:
        """Find the tokens that may come next.

        It keeps no state, so rows may be reordered between steps, as beams are.

        Parameters
        ----------
        generated : array-like of int of shape (..., t)
            The tokens so far, without the prompt. At the first step t is 0. Whatever follows an
            answer's `end` is taken for padding.

        Returns
        -------
        Bitmask
            A mask of `n_tokens` labels for each row. After `end`, it allows only `end`.

        Raises
        ------
        ValueError
            If no answer begins with a row's tokens.

        Examples
        --------
        >>> import itvcore as itv
        >>> choices = itv.Choices([[1], [1, 2], [3]], n_tokens=4, end=0)
        >>> choices.allowed([[1], [3]]).to_bool().tolist()
        [[True, False, True, False], [True, False, False, False]]
        """
        tokens = as_numbers(generated, "generated")
        allowed, _, is_astray = self._follow(tokens)
        if is_astray.any():
            row = int(is_astray.argmax())
            prefix = tokens.reshape(len(is_astray), -1)[row].tolist()
            raise ValueError(
                f"generated has the prefix {prefix!s:.200} in row {row}, but no answer begins so: "
                "pass only the tokens after the prompt, and mask every step"
            )
        return allowed

    def score(
        self, function: Callable[[list[tuple[int, ...]]], Any], *, batch_size: int = 64
    ) -> ChoiceScores:
        """Compute each answer's probability under conditioning, and under masking each step.

        The model is asked once about each distinct prefix of the answers, from the empty one to
        the whole answers. These are probabilities of the given tokens, and not sums over all the
        ways to tokenise a text.

        Parameters
        ----------
        function : callable
            It takes a list of n prefixes, as tuples of tokens without the prompt, whose lengths
            may differ. It returns the logits of the next token, as an array or a tensor of shape
            (n, n_tokens). They may be -inf. Further columns count as forbidden tokens.
        batch_size : int
            The most prefixes in one call. Only one batch of logits is held at a time.

        Returns
        -------
        ChoiceScores
            `conditional` and `local`, with a probability for each answer; and `greedy`,
            `log_prob_allowed`, `total_variation` and `kl`.

        Raises
        ------
        ValueError
            If the logits have the wrong shape, hold NaN or +inf, or are probabilities.
        InfeasibleError
            If masking each step can reach a prefix after which every allowed logit is -inf.

        Examples
        --------
        >>> import numpy as np
        >>> import itvcore as itv
        >>> choices = itv.Choices([[1, 1], [2, 1], [2, 2]], n_tokens=3, end=0)
        >>> r = choices.score(lambda prefixes: np.zeros((len(prefixes), 3)))
        >>> r.conditional.round(3).tolist(), r.local.round(3).tolist()
        ([0.333, 0.333, 0.333], [0.5, 0.25, 0.25])
        """
        size = as_count(batch_size, "batch_size", 1, 2**62)
        are_probs, are_one_hot = True, True

        def next_logits(prefixes: list[tuple[int, ...]]) -> Array:
            nonlocal are_probs, are_one_hot
            logits = self._logits(function(prefixes), len(prefixes))
            if are_probs := are_probs and core_audit.appearance(logits) == "probs":
                are_one_hot &= np.count_nonzero(logits) == len(logits)
            return logits

        fields = self._core.score(next_logits, size)
        # Judged on all the batches, as one small row may sum to 1 by chance.
        if are_probs and not are_one_hot:
            raise ValueError(
                "the function must return logits, but every row was non-negative and summed to 1, "
                "as probabilities do: return their logarithms"
            )
        return ChoiceScores(**fields)

    def __len__(self) -> int:
        return self._core.n_answers

    def __repr__(self) -> str:
        return f"<Choices: {len(self):,} answers over {self.n_tokens:,} tokens, end={self.end}>"

    def _follow(self, tokens: Array) -> tuple[Bitmask, Array, Array]:
        """The masks, and flat flags: the rows within an answer, and those that left them all."""
        if not tokens.ndim:
            raise ValueError("generated must have the shape (..., t), not ()")
        words = new_array((*tokens.shape[:-1], n_words(self.n_tokens)), np.int32)
        words.fill(0)
        is_open, is_astray = self._core.allowed(tokens, words)
        return Bitmask(words, self.n_tokens), is_open, is_astray

    def _logits(self, result: Any, n_prefixes: int) -> Array:
        if is_tensor(result):
            result = result.detach().cpu()
            result = result.float() if result.element_size() < 4 else result
        name = "the function's result"
        logits = as_numbers(by_number(result, name)[0], name)
        if logits.shape[:-1] != (n_prefixes,) or logits.shape[-1] < self.n_tokens:
            raise ValueError(
                f"the function must return logits of shape ({n_prefixes}, {self.n_tokens} or "
                f"more), for the token after each prefix, but returned the shape {logits.shape}"
            )
        return logits

    def _state(self) -> dict[str, Any]:
        return {"sequences": self._core.answers(), "n_tokens": self.n_tokens, "end": self.end}

    def _restore(self, state: dict[str, Any]) -> None:
        Choices.__init__(self, **state)
