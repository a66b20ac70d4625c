import pytest

from itvcore._verify.claims.structured import CLAIMS

JOINT, FACTORISED = CLAIMS[0].readings.values()


def test_it_holds_against_the_best_joint_distribution():
    evidence = list(JOINT(12_345, 0))
    assert [item.supports for item in evidence] == [True] * 3
    assert all(-0.5 < item.figures["max_gap"] <= 1e-12 for item in evidence)


def test_it_fails_against_the_best_factorised_model():
    (evidence,) = FACTORISED(1, 0)
    assert not evidence.supports
    assert evidence.figures["unconstrained"] == pytest.approx(0, abs=1e-14)
    assert evidence.figures["constrained"] == pytest.approx(0.15275, abs=5e-6)
