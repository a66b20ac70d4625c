"""The implementation of `itvcore.torch`."""

import itvcore
from itvcore._runtime.extras import require

# `torch.load` may then restore them with `weights_only`: their states are plain, and are checked.
require("torch", "torch").serialization.add_safe_globals(
    [itvcore.Chain, itvcore.Rules, itvcore.SumRule]
)
