"""`verify` and its command."""

import json
import pickle
import re

import numpy as np
import pytest

import itvcore as itv
from itvcore._cli import main
from itvcore._verify import run
from itvcore._verify.claim import Claim, evidence
from itvcore._verify.claims import classifiers, learning, shared_label, structured
from itvcore._verify.preservation import EXACT, not_preserved, preserved

WRONG_CLAIMS = [
    Claim("wrong", "The hinge preserves.", {"exact": preserved(["margin:hinge"], EXACT)}),
    Claim("wrong", "It does not.", {"exact": not_preserved(["cross_entropy"], EXACT)}),
    Claim("wrong", "Nothing was tried.", {"any": lambda *_: []}),
]


@pytest.fixture(scope="module")
def entries():
    return itv.verify(n_samples=2000)


def test_every_claim_holds_and_the_papers_come_first(entries):
    numbers = ["4.2", "4.4", "4.5", "4.6", "5.1", "5.2", "5.3", "6"]
    assert [entry.name.split()[1] for entry in entries[:8]] == numbers
    assert len({entry.name for entry in entries}) == len(entries) > 8
    assert [entry.holds for entry in entries] == [True] * len(entries)


def test_the_other_convention_is_shown_where_it_changes_the_verdict(entries):
    dissent = {
        entry.name: [item.subject for item in verdict.evidence if not item.supports]
        for entry in entries[:8]
        for verdict in entry.other_readings
    }
    assert dissent == {
        "Proposition 4.4": ["cross_entropy, fill -10"],
        "Proposition 4.6": ["pairwise:ramp, fill -10", "pairwise:sigmoid, fill -10"],
        "Proposition 5.2": ["pairwise:logistic"],
        "Theorem 5.3": ["margin:ramp", "margin:sigmoid"],
    }


def test_each_claim_names_its_source(entries):
    def names(source):
        return [entry.name for entry in entries if entry.source == source]

    paper, slides = classifiers.CLAIMS + structured.CLAIMS, learning.CLAIMS + shared_label.CLAIMS
    assert names("Nishino et al. (2024)") == [claim.name for claim in paper]
    assert names("Zombori (2025)") == [claim.name for claim in slides]


def test_the_page_counts_each_reading_and_links_each_claim(entries, monkeypatch, tmp_path):
    monkeypatch.setattr(run, "verify", lambda **_: entries)
    assert main(["verify", "--out", str(tmp_path / "page.html")]) == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    top = re.sub("(<.*?>)+", "|", page.partition("<a ")[0])
    # Read otherwise, 4.4, 4.6, 5.2, 5.3 and Section 4.3 fail; 5.2 under the exact mask.
    assert "|Nishino et al. (2024)|9 of 9|0 of 5|7 of 8|4 of 6|" in top
    assert "Introducing Constraints at Inference Time" in top
    assert "Learning from Constraints" in top
    links = re.findall('<a href="#(.*?)">(.*?)</a>', page)
    assert links == re.findall('<h2 id="(.*?)">(.*?): holds</h2>', page)
    assert len(dict(links)) == len(entries)


def test_the_counterexamples_in_the_evidence_are_real(entries):
    claim = json.loads(json.dumps(entries.to_dict(), allow_nan=False))["claims"][4]
    assert len(claim["evidence"]) == 14
    for item in claim["evidence"]:
        found = item["figures"]["counterexample"]
        rows = (found[key] for key in ("scores", "probs", "allowed"))
        again = itv.reference.relative_error(*rows, loss=found["loss"], fill=float(found["fill"]))
        assert again.violated


def test_the_verdicts_depend_on_neither_the_seed_nor_many_samples():
    assert itv.verify(n_samples=1, rng=2**70).holds


def test_the_verdicts_of_every_multiclass_loss_are_tested(entries):
    tested = [x.subject for entry in entries for x in entry.evidence if "max_regret" in x.figures]
    assert {loss for loss in itv.LOSSES if not loss.startswith("binary")} < set(tested)


def test_a_stored_result_names_no_private_class(entries):
    stored = pickle.dumps(entries)
    assert b"itvcore._" not in stored
    assert pickle.loads(stored).to_dict() == entries.to_dict()
    assert "stale" not in str(entries)


@pytest.mark.parametrize("wrong", WRONG_CLAIMS)
def test_a_wrong_claim_fails_and_so_does_the_command(wrong, monkeypatch, capsys):
    monkeypatch.setattr(run, "CLAIMS", [run.CLAIMS[1], wrong])
    assert [entry.holds for entry in itv.verify(n_samples=100)] == [True, False]
    assert main(["verify", "--n-samples", "100"]) == 1
    assert "1 of 2 claims hold" in capsys.readouterr().out


def test_the_command_writes_a_page_in_which_text_stays_text(monkeypatch, capsys, tmp_path):
    found = evidence("<i>", np.True_, "a < b", gap=np.inf)
    claim = Claim("<script>", "It holds.", {"exact": lambda *_: [found]})
    monkeypatch.setattr(run, "CLAIMS", [claim])
    path = tmp_path / "report.html"
    assert main(["verify", "--out", str(path), "--json", "--seed", "7"]) == 0
    report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert (report["holds"], report["seed"], report["n_samples"]) == (True, 7, 1_000_000)
    page = path.read_text(encoding="utf-8")
    assert "&lt;script&gt;: holds" in page
    assert "a &lt; b" in page
    assert "<script>" not in page


@pytest.mark.parametrize("flags", [["--n-samples", "0"], ["--out", "missing/report.html"]])
def test_bad_input_is_refused_before_any_work(flags, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "check", pytest.fail)
    assert main(["verify", *flags]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
