"""The mathematics of `itvcore` in plain numpy: slow, readable and independent of the Rust core.

Each function computes what the one of the same name in `itvcore` or `itvcore.learn` does, in
float64, and checks its arguments less closely. Use it to read the formulas as code, or to check a
result. Both modules have a `loss_and_grad`: that of `itvcore` is `supervised_loss_and_grad` here.
"""

from itvcore._stored.pickles import publish_all as _publish_all

from ._audit import audit as audit
from ._chains import Chain as Chain
from ._gradients import risk_and_grad as risk_and_grad
from ._gradients import supervised_loss_and_grad as supervised_loss_and_grad
from ._learn import descend as descend
from ._learn import loss_and_grad as loss_and_grad
from ._losses import RelativeError as RelativeError
from ._losses import best_risk as best_risk
from ._losses import best_scores as best_scores
from ._losses import loss_values as loss_values
from ._losses import relative_error as relative_error
from ._losses import risk as risk
from ._masking import entropy as entropy
from ._masking import log_prob_allowed as log_prob_allowed
from ._masking import log_softmax as log_softmax
from ._masking import mask as mask
from ._masking import mask_binary as mask_binary
from ._masking import predict as predict
from ._masking import sample as sample
from ._masking import softmax as softmax
from ._masking import top_k as top_k
from ._montecarlo import Estimate as Estimate
from ._montecarlo import Instance as Instance
from ._montecarlo import Mean as Mean
from ._montecarlo import estimate as estimate
from ._rules import Rules as Rules
from ._rules import SumRule as SumRule

__all__ = [name for name in dir() if not name.startswith("_")]
_publish_all(globals())
