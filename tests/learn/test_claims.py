"""The claims on learning hold, and their checks fail for a loss of which they are untrue."""

import pytest

from itvcore._verify.claims import learning
from itvcore._verify.run import all_claims, check_claims


@pytest.mark.parametrize(("n_samples", "seed"), [(1, 0), (10**6, 0), (10**6, 2**70)])
def test_the_claims_hold(n_samples, seed):
    entries = check_claims(learning.CLAIMS, n_samples, seed)
    assert [entry.holds for entry in entries] == [True] * 5
    assert not entries[0].other_readings[0].holds


def test_verify_lists_them():
    assert {claim.name for claim in learning.CLAIMS} <= {claim.name for claim in all_claims()}


@pytest.mark.parametrize(
    ("check", "options"),
    [
        (learning.ratios, {"losses": ["nll", "uniform"], "kept": True}),
        (learning.ratios, {"losses": ["libra", "sag"], "kept": False}),
        (learning.winner, {"loss": "libra_damped"}),
        (learning.uniform_limit, {"loss": "nll"}),
        (learning.masked_limit, {"loss": "uniform"}),
    ],
)
def test_the_checks_can_fail(check, options):
    assert {evidence.supports for evidence in check(20, 0, **options)} == {False}
