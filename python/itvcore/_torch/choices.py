"""A closed set of answers, as a logits processor for transformers."""

import sys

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
    and not from the `conditional` one. It keeps no state, and leaves its inputs unchanged.

    Put it last in `logits_processor`, so that it sees what the others forbid. Give `generate`
    `max_new_tokens=choices.max_length`, and `choices.end` as its `eos_token_id`.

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
        if is_astray.any():
            self._check_are_dead_beams(ids, is_astray)
        masked = mask_(scores.clone(), allowed, infeasible="reject")
        # With remove_invalid_values, the lowest float stands for -inf.
        is_stuck = ~(masked.amax(-1) > torch.finfo(scores.dtype).min)
        if (rows := np.flatnonzero(is_open & tensors.as_numpy(is_stuck))).size:
            prefix = ids[rows[0], start:].tolist()
            raise InfeasibleError(
                f"no allowed token is left in row {rows[0]}, after the prefix {prefix!s:.200}: "
                "all have the score -inf or NaN. Turn off what else forbids or forces tokens, such "
                "as min_length, no_repeat_ngram_size, bad_words_ids or forced_bos_token_id",
                int(rows[0]),
            )
        # `generate` also samples for finished rows, and fails on one that is all -inf.
        masked[:, choices.end].masked_fill_(is_stuck, 0.0)
        return masked

    def _check_are_dead_beams(self, ids: Array, is_astray: Array) -> None:
        """Beam search fills spare beams with forbidden tokens, and never picks those beams.

        They have a live or finished sibling with the same prompt, which a lost row lacks.
        """
        prompts = [row.tobytes() for row in ids[:, : self.prompt_length]]
        alive = {prompts[row] for row in np.flatnonzero(~is_astray)}
        if lost := [row for row, prompt in enumerate(prompts) if prompt not in alive]:
            prefix = ids[lost[0], self.prompt_length :].tolist()
            raise ValueError(
                f"row {lost[0]} has generated {prefix!s:.200}, but no answer begins so. Check that "
                "prompt_length is the width of the padded prompts, that this processor comes "
                "last, and that nothing but choices.end stops a row"
            )
