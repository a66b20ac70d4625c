"""Learning from partial labels: each row says only which labels may be the true one."""

from itvcore._learn.descent import descend
from itvcore._learn.losses import LOSSES, loss_and_grad
from itvcore._learn.simplex import plot_descent
from itvcore._stored.pickles import publish_all as _publish_all

__all__ = ["LOSSES", "descend", "loss_and_grad", "plot_descent"]
_publish_all(globals())
