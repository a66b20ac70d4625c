"""The mathematics of `itvcore` in plain numpy: slow, readable and independent of the Rust core.

Each function computes what the one of the same name in `itvcore` or `itvcore.learn` does, in
float64, and checks its arguments less closely. Use it to read the formulas as code, or to check a
result. Both modules have a `loss_and_grad`: that of `itvcore` is `supervised_loss_and_grad` here.
"""

from itvcore._stored.pickles import publish_all as _publish_all

from ._audit import audit
from ._chains import Chain
from ._curve import learning_curve
from ._gradients import risk_and_grad, supervised_loss_and_grad
from ._learn import descend, loss_and_grad
from ._linear import fit_linear
from ._losses import RelativeError, best_risk, best_scores, loss_values, relative_error, risk
from ._masking import (
    entropy,
    log_prob_allowed,
    log_softmax,
    mask,
    mask_binary,
    predict,
    sample,
    softmax,
    top_k,
)
from ._montecarlo import Estimate, Instance, Mean, estimate
from ._rules import Rules, SumRule

__all__ = [
    "Chain",
    "Estimate",
    "Instance",
    "Mean",
    "RelativeError",
    "Rules",
    "SumRule",
    "audit",
    "best_risk",
    "best_scores",
    "descend",
    "entropy",
    "estimate",
    "fit_linear",
    "learning_curve",
    "log_prob_allowed",
    "log_softmax",
    "loss_and_grad",
    "loss_values",
    "mask",
    "mask_binary",
    "predict",
    "relative_error",
    "risk",
    "risk_and_grad",
    "sample",
    "softmax",
    "supervised_loss_and_grad",
    "top_k",
]
_publish_all(globals())
