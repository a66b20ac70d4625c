"""What lies behind `itvcore.sklearn`."""

from itvcore._extras import require

require("sklearn", "sklearn")
