"""What lies behind `itvcore.torch`."""

from itvcore._extras import require

require("torch", "torch")
