import json

import numpy as np
import pytest

import itvcore as itv
from itvcore._cli import main
from support.processes import run_python


def test_the_table_is_the_summary():
    flags = ["--loss", "zero_one", "--n-classes", "10", "--n-samples", "1e5", "--seed", "0"]
    done = run_python("-m", "itvcore", "estimate", *flags)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == f"{itv.estimate('zero_one', n_samples=100_000, rng=0)}\n"
    assert "does not survive masking" in done.stdout


@pytest.mark.parametrize("fill", ["-1e9", "-inf", "-10", "-.5"])
def test_json_has_every_setting(fill, capsys):
    flags = [
        "--loss",
        "Margin:Zero-One",
        "--n-classes",
        "4",
        "--n-samples",
        "2_000",
        "--seed",
        "12345678901234567891",
    ]
    flags += ["--probs", "Dirichlet(0.1)", "--scores", "NoisyLogProbs(2, scale=0.5)"]
    flags += ["--allowed", "ForbidTop()", "--fill", fill]
    assert main(["estimate", *flags, "--json", "--progress"]) == 0
    out, err = capsys.readouterr()
    expected = itv.estimate(
        "zero_one",
        n_classes=4,
        n_samples=2000,
        probs=itv.Dirichlet(0.1),
        scores=itv.NoisyLogProbs(2, 0.5),
        allowed=itv.ForbidTop(1),
        fill=float(fill),
        rng=12345678901234567891,
    )
    assert json.loads(out, parse_constant=pytest.fail) == expected.to_dict()
    assert "100%" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "required"),
        ("estimat", "invalid choice"),
        ("estimate", "--loss"),
        ("estimate --loss zero_on", "Did you mean 'zero_one'"),
        ("estimate --loss zero_one --n-samples 1.5", "whole number"),
        ("estimate --loss zero_one --n-samples 1e999999999", "whole number"),
        ("estimate --loss zero_one --n-samples -1e3", "n_samples must be from 1"),
        ("estimate --loss zero_one --seed -1", "seed"),
        ("estimate --loss zero_one --fill nan", "fill"),
        ("estimate --loss zero_one --probs Dirichlet(0)", "alpha"),
        ("estimate --loss zero_one --allowed [0,0]", "forbids every label"),
        ("estimate --loss zero_one --colour", "--colour"),
    ],
)
def test_bad_input_is_one_line_and_status_2(arguments, cause, capsys):
    assert main(arguments.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err


def test_a_judge_a_target_and_arrays_in_files(tmp_path, capsys):
    np.save(logits := tmp_path / "logits.npy", np.eye(3))
    flags = ["--probs", "NoisySoftmax(1)", "--scores", str(logits), "--judge", "misclassification"]
    flags += ["--target-stderr", "0.01", "--seed", "0", "--json"]
    assert main(["estimate", "--loss", "cross_entropy", *flags]) == 0
    settings = {"probs": itv.NoisySoftmax(1), "scores": np.eye(3), "judge": "misclassification"}
    expected = itv.estimate("cross_entropy", **settings, target_stderr=0.01, rng=0)
    assert json.loads(capsys.readouterr().out) == expected.to_dict()


def test_rare_runs_estimate_rare(capsys):
    flags = ["estimate", "--rare", "--loss", "brier", "--n-classes", "3", "--seed", "1"]
    flags += ["--probs", "Zipf(1)", "--target-error", "0.2", "--max-evaluations", "1e6"]
    expected = itv.estimate_rare(
        "brier", n_classes=3, probs=itv.Zipf(1), target_error=0.2, max_evaluations=1e6, rng=1
    )
    assert main(flags) == 0
    assert capsys.readouterr().out == f"{expected}\n"
    assert main([*flags, "--json"]) == 0
    assert json.loads(capsys.readouterr().out, parse_constant=pytest.fail) == expected.to_dict()


@pytest.mark.parametrize(
    "flags",
    [
        "--n-samples 100 --rare",
        "--judge brier --rare",
        "--target-stderr 0.1 --rare",
        "--stop-after-violations 1 --rare",
        "--target-error 0.1",
        "--max-evaluations 100",
    ],
)
def test_an_option_of_the_other_method_is_refused(flags, capsys):
    assert main(["estimate", "--loss", "zero_one", *flags.split()]) == 2
    assert f"{flags.split()[0]} applies only with" in capsys.readouterr().err
