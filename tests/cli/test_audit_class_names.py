"""Class names in CSV files that look like numbers or comments."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import itvcore as itv
from support.audit import predictions, validation_set

SCORES, LABELS, ALLOWED = validation_set(40, 3)
CSV = ["--scores", "scores.csv", "--labels", "labels.csv", "--allowed", "allowed.csv"]
HEADERS = ["02,01,00", "01,02,03", "-1,0,1", "+1,0,-1", "1,01,001", "#a,#b,#c", "# a,# b,# c"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(header, **options):
    """The mask has its columns in another order."""
    names = header.split(",")
    tables = {
        "scores": pd.DataFrame(SCORES, columns=names),
        "labels": pd.DataFrame({"label": np.array(names)[LABELS]}),
        "allowed": pd.DataFrame(ALLOWED.astype(int), columns=names).iloc[:, [2, 0, 1]],
    }
    tables["all"] = tables["scores"].join(tables["labels"])
    for role, table in tables.items():
        table.to_csv(f"{role}.csv", **{"index": False, **options})


def expected(header):
    """From arrays and plain names, which are then replaced."""
    names = header.split(",")
    result = itv.audit(SCORES, LABELS, ALLOWED, class_names=list("xyz")).to_dict()
    assert result["accuracy_after"]["value"] == np.mean(predictions(SCORES, ALLOWED) == LABELS)
    for change in result["labels_gaining"] + result["labels_losing"]:
        change["name"] = names[change["label"]]
    return result | {"class_names": names}


@pytest.mark.parametrize("header", HEADERS)
def test_names_keep_their_spelling(figures, header):
    save(header)
    assert figures(*CSV) == expected(header)
    assert figures("--scores", "all.csv", "--labels", "all.csv:label", *CSV[4:]) == expected(header)
    Path("labels.csv").write_text(Path("labels.csv").read_text().removeprefix("label\n"))
    assert figures(*CSV) == expected(header)


@pytest.mark.parametrize("header", [*HEADERS, "1.1,1.10,1.2"])
def test_tables_with_an_index_and_a_column_of_names(figures, header):
    save(header, index=True)
    assert figures(*CSV) == expected(header)
    np.save("scores.npy", SCORES)
    pd.DataFrame({"name": header.split(","), "size": 5}).to_csv("names.csv")
    flags = ["--scores", "scores.npy", "--class-names", "names.csv:name"]
    assert figures(*flags, *CSV[2:]) == expected(header)


def test_a_spreadsheet_may_have_dropped_the_zeros(figures):
    save("2,1,0")
    pd.DataFrame(SCORES, columns=["02", "01", "00"]).to_csv("scores.csv", index=False)
    assert figures(*CSV) == expected("02,01,00")


def test_ignoring_a_class_keeps_another_spelling_of_its_number(figures):
    save("1,01,001")
    assert figures(*CSV, "--ignore-index", "01")["n_ignored"] == np.sum(LABELS == 1)


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
@pytest.mark.parametrize("header", ["cat,dog,emu", "2,0,1", "0.5,1.5,2.5"])
def test_the_header_of_savetxt(figures, delimiter, header):
    save(header)
    np.savetxt("scores.csv", SCORES, delimiter=delimiter, header=header.replace(",", delimiter))
    np.savetxt("labels.csv", np.array(header.split(","))[LABELS], "%s", header="label")
    assert figures(*CSV) == expected(header)
    assert figures(*CSV[:3], "labels.csv:label", *CSV[4:]) == expected(header)


def test_a_first_name_that_looks_like_the_header_of_savetxt(figures):
    save("# cat,dog,emu")
    assert figures(*CSV) == expected("cat,dog,emu")


@pytest.mark.parametrize("first_label", ["label\n", ""])
def test_a_header_that_could_be_a_row_of_scores_is_named(refusal, first_label):
    save("0.5,1.5,2.5")
    Path("labels.csv").write_text(Path("labels.csv").read_text().replace("label\n", first_label))
    assert "scores.csv has 41 rows" in (message := refusal(*CSV))
    assert "header of numbers" in message


@pytest.mark.parametrize("has_header", [True, False])
def test_the_number_of_rows_tells_a_header_from_a_row_of_flags(figures, has_header):
    scores, labels, allowed = validation_set(40, 2)
    allowed[0] = [False, True]
    np.save("scores.npy", scores)
    pd.DataFrame(allowed.astype(int)).to_csv("allowed.csv", index=False, header=has_header)
    np.savetxt("labels.csv", labels)
    result = figures("--scores", "scores.npy", *CSV[2:])
    assert result == itv.audit(scores, labels, allowed).to_dict()


def test_a_first_label_0_is_not_taken_for_the_header_of_pandas(refusal, figures):
    np.savez("p.npz", scores=SCORES, allowed=ALLOWED)
    pd.Series(LABELS).to_csv("labels.csv", index=False)
    assert "FILE:0" in refusal("p.npz", "--labels", "labels.csv")
    result = figures("p.npz", "--labels", "labels.csv:0")
    assert result == itv.audit(SCORES, LABELS, ALLOWED).to_dict()


@pytest.mark.parametrize("labels", ["0123", "0127"])
def test_labels_that_fit_neither_the_names_nor_the_columns(refusal, labels):
    save("01,02,03")
    Path("labels.csv").write_text("\n".join(labels * 10))
    assert "'0' in row 0, which is not among the class names" in refusal(*CSV)
