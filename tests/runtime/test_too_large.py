"""A result that can't fit in memory is refused at once, with its shape."""

import numpy as np
import pytest

import itvcore as itv
from support.processes import output_of

# More than any address space holds, so that no system promises the memory.
N = 10**17
SCORES, ALLOWED = np.broadcast_to(0.0, (N, 3)), [True, True, False]

CALLS = {
    "mask": lambda: itv.mask(SCORES, ALLOWED),
    "mask_binary": lambda: itv.mask_binary(SCORES[:, 0], [True, True]),
    "softmax": lambda: itv.softmax(SCORES),
    "log_softmax": lambda: itv.log_softmax(SCORES),
    "entropy": lambda: itv.entropy(SCORES),
    "log_prob_allowed": lambda: itv.log_prob_allowed(SCORES, ALLOWED),
    "predict": lambda: itv.predict(SCORES),
    "top_k": lambda: itv.top_k(SCORES[: 10**10], k=10**7),
    "sample": lambda: itv.sample(SCORES),
    "loss_values": lambda: itv.loss_values(SCORES, 0),
    "supervised": lambda: itv.loss_and_grad(SCORES, 0),
    "risk": lambda: itv.risk(SCORES, [0.5, 0.3, 0.2]),
    "best_scores": lambda: itv.best_scores(SCORES),
    "relative_error": lambda: itv.relative_error(SCORES, [0.5, 0.3, 0.2], ALLOWED),
    "rules": lambda: itv.Rules.from_clauses([[1, 3]]).marginals(SCORES),
    "loss_and_grad": lambda: itv.learn.loss_and_grad(SCORES, ALLOWED),
    "descend": lambda: itv.learn.descend(SCORES, ALLOWED, steps=10**8),
    "from_bool": lambda: itv.Bitmask.from_bool(SCORES),
    "objects": lambda: itv.predict(np.broadcast_to(np.array(0, object), (N, 3))),
    "crossed": lambda: itv.predict(SCORES[:, None], np.broadcast_to(True, (N, 3))),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_result_too_large_for_memory(call):
    with pytest.raises(ValueError, match=r"the shape \(1000.*doesn't fit in memory.*rows"):
        call()


def test_the_spare_words_of_a_bitmask_are_never_copied():
    # In a process of its own, as a failed allocation in the core would abort it.
    code = f"""
        import numpy as np, itvcore as itv
        allowed = itv.Bitmask(np.broadcast_to(np.int32(0b101), (2, {N})), 3)
        print(itv.predict([1, 3, 2], allowed).tolist(), allowed.to_bool().sum())
    """
    assert output_of(code) == "[2, 2] 4"
