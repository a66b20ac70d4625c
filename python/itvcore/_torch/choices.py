"""A closed set of answers, as a logits processor for transformers."""

import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor

from itvcore._inputs.arrays import Array
from itvcore._inputs.errors import InfeasibleError
from itvcore._inputs.scalars import as_count
from itvcore._rules import Choices
from itvcore._stored.pickles import Stored
from itvcore._torch import tensors
from itvcore._torch.masking import mask_


class ChoicesProcessor(Stored):
    """A logits processor that makes transformers' `generate` output one of a set of answers.

    It masks each step, so plain sampling draws from the `local` distribution of `Choices.score`,
    and not from the `conditional` one. It may be reused, and leaves its inputs unchanged.

    Put it last in `logits_processor`, so that it sees what the others forbid. Give `generate`
    `choices.end` as its `eos_token_id`, and a `max_new_tokens` of `choices.max_length` or more: no
    processor is told the limit, and an answer that it cuts short lacks `end`.

    Parameters
    ----------
    choices : Choices
        The answers.
    prompt_length : int
        The number of tokens before the answer in each row: the width of the left-padded
        `input_ids`. For an encoder-decoder model it is the decoder's, which is usually 1.

    Raises
    ------
    InfeasibleError
        When called, if other processors have forbidden every allowed token of an unfinished row.
        The dead beams with which beam search fills its spare places don't count.
    ValueError
        When called, if all the rows of some prompt have left the answers.

    Examples
    --------
    >>> import torch
    >>> import itvcore as itv
    >>> from itvcore.torch import ChoicesProcessor
    >>> processor = ChoicesProcessor(itv.Choices([[1], [1, 2]], 4, end=0), prompt_length=2)
    >>> processor(torch.tensor([[3, 3, 1]]), torch.zeros(1, 4)).tolist()
    [[0.0, -inf, 0.0, -inf]]
    """

    __module__ = "itvcore.torch"

    # The rows of the last call, and for each the tokens that could extend it.
    _last_step: tuple[list[bytes], Tensor] | None = None

    def __init__(self, choices: Choices, prompt_length: int) -> None:
        if not isinstance(choices, Choices):
            raise TypeError(f"choices must be itvcore.Choices, not {type(choices).__name__}")
        self.choices = choices
        self.prompt_length = as_count(prompt_length, "prompt_length", 0, sys.maxsize)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        ids, start, choices = tensors.as_numpy(input_ids), self.prompt_length, self.choices
        if ids.ndim != 2 or ids.shape[1] < start:
            raise ValueError(
                f"input_ids has the shape {ids.shape}, but must be (n, prompt_length = {start} or "
                "more). For an encoder-decoder model, prompt_length is the decoder's, usually 1"
            )
        if scores.shape[:-1] != (len(ids),) or scores.shape[-1] < choices.n_tokens:
            raise ValueError(
                f"scores must have the shape ({len(ids)}, n_tokens = {choices.n_tokens} or more), "
                f"not {tuple(scores.shape)}"
            )
        allowed, is_open, is_astray = choices._follow(ids[:, start:])
        masked = mask_(scores.clone(), allowed, infeasible="reject")
        # With remove_invalid_values, the lowest float stands for -inf.
        lowest = torch.finfo(scores.dtype).min
        is_stuck = is_open & ~tensors.as_numpy(masked.amax(-1) > lowest)
        # Beam search fills its spare beams with tokens of score -inf, and never picks those beams.
        is_dead = is_astray | self._took_a_banned_token(ids, is_open)
        is_spare = is_dead & _has_sibling(ids[:, :start], ~is_dead)
        if (failed := (is_astray | is_stuck) & ~is_spare).any():
            row = int(failed.argmax())
            raise _error(row, ids[row, start:].tolist(), is_astray[row])

        # After `end`, more of it must cost a beam nothing. And no row may be all -inf, as
        # `generate` samples for finished rows too.
        is_over = torch.as_tensor(is_stuck | ~is_open, device=scores.device)
        masked[:, choices.end].masked_fill_(is_over, 0.0)
        is_alive = torch.as_tensor(~is_dead, device=scores.device)
        self._last_step = [row.tobytes() for row in ids], (masked > lowest) & is_alive[:, None]
        return masked

    def _took_a_banned_token(self, ids: Array, is_open: Array) -> Array:
        """The open rows that extend a row of the last call by a token that it couldn't take."""
        banned = np.zeros_like(is_open)
        if (last_step := self._last_step) is None or ids.shape[1] == self.prompt_length:
            return banned
        parents, was_possible = last_step
        tokens = np.unique(ids[is_open, -1]).tolist()
        pairs = np.argwhere(tensors.as_numpy(was_possible[:, tokens])).tolist()
        known, possible = set(parents), {(parents[row], tokens[i]) for row, i in pairs}
        for row in np.flatnonzero(is_open):
            parent = ids[row, :-1].tobytes()
            banned[row] = parent in known and (parent, ids[row, -1]) not in possible
        return banned

    def _state(self) -> dict[str, Any]:
        return {"choices": self.choices, "prompt_length": self.prompt_length}

    def _restore(self, state: dict[str, Any]) -> None:
        ChoicesProcessor.__init__(self, **state)


# `torch.load` may then restore them with `weights_only`: their states are plain, and are checked.
torch.serialization.add_safe_globals([Choices, ChoicesProcessor])


def _has_sibling(prompts: Array, among: Array) -> Array:
    """For each row, whether one of the flagged rows has the same prompt."""
    found = {prompt.tobytes() for prompt in prompts[among]}
    return np.array([prompt.tobytes() in found for prompt in prompts], dtype=bool)


def _error(row: int, prefix: list[int], is_astray: bool) -> ValueError:
    if is_astray:
        return ValueError(
            f"row {row} has generated {prefix!s:.200}, but no answer begins so. Check that "
            "prompt_length is the width of the padded prompts, that this processor comes last, "
            "and that nothing but choices.end stops a row"
        )
    return InfeasibleError(
        f"no allowed token is left in row {row}, after the prefix {prefix!s:.200}: all have the "
        "score -inf or NaN. Turn off what else forbids or forces tokens, such as min_length, "
        "min_new_tokens, no_repeat_ngram_size, bad_words_ids, forced_bos_token_id or "
        "forced_eos_token_id, or leave out the answers that begin so",
        row,
    )
