"""The tasks of `itvcore curve`. No text is run as code."""

import ast
import math
import os
import re
from typing import Any

from itvcore._cli.readers.binary_files import read_npz
from itvcore._cli.readers.files import opened
from itvcore._core.train import MAX_VALUES
from itvcore._curve.tasks import Dataset, Teacher

_TEACHER = re.compile(r"\s*(?:itv\.|itvcore\.)?teacher\s*(\(.*)?", re.IGNORECASE | re.DOTALL)
_ADVICE = "write it like \"Teacher(10, 10, masks='obeyed')\", or give the path of an .npz file"


def read_task(text: str) -> Teacher | Dataset:
    if os.path.exists(text):
        with opened([text]) as files:
            if files[text].read(2) != b"PK":
                raise ValueError(f"{text} is not an .npz file with x, labels and allowed")
            arrays = [read_npz(files[text], text, x, x) for x in ("x", "labels", "allowed")]
            shapes = [array.shape for array in arrays]
            if len({shape[:1] for shape in shapes[:2]}) > 1 or any(
                math.prod(shape) > MAX_VALUES for shape in shapes
            ):
                raise ValueError(
                    f"x, labels and allowed in {text} have the shapes {shapes}, but need the same "
                    f"rows, with at most {MAX_VALUES:,} values"
                )
            return Dataset(*(array.load() for array in arrays))
    if not (match := _TEACHER.fullmatch(text)):
        raise FileNotFoundError(f"the task {text!r:.80} is no file and no Teacher: {_ADVICE}")
    try:
        call = ast.parse(f"Teacher{match[1] or '()'}", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise SyntaxError
        # A shell may have taken the quotes off the kind of mask.
        values = [*call.args, *(word.value for word in call.keywords)]
        read: list[Any] = [x.id if isinstance(x, ast.Name) else ast.literal_eval(x) for x in values]
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
        raise ValueError(f"can't read the task {text!r:.80}: {_ADVICE}") from None
    named = {str(x.arg): y for x, y in zip(call.keywords, read[len(call.args) :], strict=True)}
    return Teacher(*read[: len(call.args)], **named)
