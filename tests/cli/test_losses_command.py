"""`itvcore losses` and `loss_info`."""

import json
import re

import pytest

import itvcore as itv
from itvcore._cli import main


@pytest.mark.parametrize(
    ("losses", "verdicts"),
    [
        (
            ["cross_entropy", "pairwise:logistic", "pairwise:ramp(2)", "one_hot:squared_hinge"],
            "yyy",
        ),
        (["one_vs_rest:hinge", "one_hot:zero_one", "one_hot:sigmoid"], "yyn"),
        (["label_smoothing"], "yyy"),
        (["generalized_cross_entropy"], "nyy"),
        (["brier", "focal", "masked_label_smoothing", "poly1", "entmax", "sparsemax"], "nny"),
        (["zero_one", "pairwise:hinge", "generalized_cross_entropy(1)"], "nnn"),
        (["softmax:1 / q"], "???"),
    ],
)
def test_the_verdicts(losses, verdicts):
    for info in map(itv.loss_info, losses):
        found = info.preserves, info.stays_optimal, info.keeps_accuracy
        assert found == tuple({"y": True, "n": False, "?": None}[letter] for letter in verdicts)


def test_a_loss_that_preserves_but_can_lose_accuracy_says_so():
    e = itv.estimate("one_vs_rest:hinge", n_samples=100, rng=0)
    for text in (str(e), str(itv.loss_info("one_vs_rest:hinge"))):
        assert re.search(
            "preserves the relative error.*But .*lose accuracy", " ".join(text.split())
        )


def test_the_catalogue(capsys):
    assert main(["losses"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row[0].partition("(")[0] for row in rows[1 : len(itv.LOSSES) + 1]] == list(itv.LOSSES)
    assert ["brier", "no", "no", "yes", "yes"] in rows
    assert main(["losses", "--fill", "-10", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0] == itv.loss_info("cross_entropy", -10).to_dict()


def test_one_loss_has_its_formula_and_range(capsys):
    assert main(["losses", "focal", "softmax:-log(q)"]) == 0
    shown = capsys.readouterr().out
    assert "focal(2.0): -(1 - q_y)^gamma ln q_y" in shown
    assert "gamma is from 0 to 20; the default is 2." in shown


@pytest.mark.parametrize("command", ["losses", "losses cross_entropy", "check margin:zero_one"])
def test_a_failure_under_a_finite_fill_is_said_to_be_about_the_baseline(command, capsys):
    assert main([*command.split(), "--fill", "-1e9"]) == 0
    assert "-1e9) is the exact mask" in " ".join(capsys.readouterr().out.split())
