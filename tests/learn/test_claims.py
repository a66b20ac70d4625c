"""The claims on learning hold, and their checks fail for a loss of which they are untrue."""

import pytest

from itvcore._verify.claims import learning
from itvcore._verify.run import check


@pytest.mark.parametrize(("n_samples", "seed"), [(1, 0), (10**6, 0), (10**6, 2**70)])
def test_the_claims_hold(n_samples, seed):
    entries = [check(claim, n_samples, seed) for claim in learning.CLAIMS]
    assert [entry.holds for entry in entries] == [True] * 5
    assert not entries[0].other_readings[0].holds


@pytest.mark.parametrize(
    ("experiment", "losses", "options"),
    [
        (learning.ratios, ["nll", "uniform"], {"kept": True}),
        (learning.ratios, ["libra", "sag"], {"kept": False}),
        (learning.winner, ["libra_damped"], {}),
        (learning.uniform_limit, ["nll"], {}),
        (learning.masked_limit, ["uniform"], {}),
    ],
)
def test_the_checks_can_fail(experiment, losses, options):
    assert not any(experiment(20, 0, loss, **options).supports for loss in losses)
