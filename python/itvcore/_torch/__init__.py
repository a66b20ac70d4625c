"""The implementation of `itvcore.torch`."""

from itvcore._runtime.extras import require

require("torch", "torch")
