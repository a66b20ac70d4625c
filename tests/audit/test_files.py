"""`itvcore audit --scores`, with arrays and tables as people save them."""

import base64
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import itvcore as itv
from itvcore._cli.readers.files import Reader, Source
from support.audit import validation_set

SCORES, LABELS, ALLOWED = validation_set(40, 3)
NAMES = ["cat", "dog", "émeu"]
NAMED = np.array(NAMES)[LABELS]
FRAMES = {
    "scores": pd.DataFrame(SCORES, columns=NAMES),
    "labels": pd.DataFrame({"label": NAMED}),
    "allowed": pd.DataFrame(ALLOWED, columns=NAMES)[["émeu", "cat", "dog"]],
}
PLAIN = itv.audit(SCORES, LABELS, ALLOWED).to_dict()
WITH_NAMES = itv.audit(SCORES, LABELS, ALLOWED, class_names=NAMES).to_dict()
CSV = ["--scores", "scores.csv", "--labels", "labels.csv", "--allowed", "allowed.csv"]


@pytest.fixture(autouse=True)
def _clean_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save()


def save(edit=str, encoding="utf-8", **options):
    for role, frame in FRAMES.items():
        text = frame.to_csv(**{"index": False, **options})
        Path(f"{role}.csv").write_bytes(edit(text).encode(encoding))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"sep": "\t", "encoding": "utf-16"},
        {"decimal": ",", "quoting": 1},
        {"index": True},
        {"index": True, "index_label": "ID", "sep": ";"},
        {"index": True, "index_label": False},
        {"index": True, "index_label": "Nr"},
        {"edit": lambda text: text.replace("True", "TRUE").replace("False", "FALSE")},
        {"edit": lambda text: text.replace("True", "WAHR").replace("False", "FALSCH")},
        {"edit": lambda text: text.replace("True", "1").replace("False", "0")},
        {"edit": lambda text: text.replace(",", " , ").replace("-", "−")},
        {"edit": lambda text: "\n" + text.replace("\n", "\n\n")},
        {"edit": lambda text: text.replace("\n", "\n;;;\n", 3), "sep": ";", "index": True},
        {"edit": lambda text: "Results of March\n\n" + text},
        {"edit": lambda text: "sep=;\n" + text, "sep": ";"},
        {"edit": lambda text: text.replace("\n", ",\n")},
    ],
    ids=range(17),
)
def test_a_csv_as_people_save_it(figures, options):
    save(**options)
    assert figures(*CSV) == WITH_NAMES


@pytest.mark.parametrize(
    "write",
    [
        np.savetxt,
        lambda path, array: np.savetxt(path, array, delimiter=","),
        lambda path, array: pd.DataFrame(array).to_csv(path),
        lambda path, array: pd.DataFrame(array).to_csv(path, header=False),
        lambda path, array: pd.DataFrame(array).to_csv(path, index=False, header=array.ndim > 1),
    ],
)
def test_tables_without_names(figures, write):
    for role, array in {"scores": SCORES, "labels": LABELS, "allowed": ALLOWED}.items():
        write(f"{role}.csv", array)
    assert figures(*CSV) | {
        "class_names": None,
        "labels_gaining": 0,
        "labels_losing": 0,
    } == PLAIN | {"labels_gaining": 0, "labels_losing": 0}


def test_arrays(figures):
    np.save("z:1.npy", SCORES)
    np.savez("p.npz", y=LABELS, named=NAMED, Allowed=ALLOWED)
    Path("names.txt").write_text("\n".join(NAMES) + "\n", "utf-8")
    start = ["--scores", "z:1.npy", "--allowed", "p.npz"]
    assert figures(*start, "--labels", "p.npz:y") == PLAIN
    assert figures(*start, "--labels", "p.npz:named", "--class-names", "names.txt") == WITH_NAMES


@pytest.mark.parametrize("path", ["all.csv", "all.parquet"])
def test_one_table_with_labels_and_groups(figures, path):
    site = np.array(["a", "b"])[np.arange(40) % 2]
    labels = np.where(np.arange(40) < 3, "-100", NAMED)
    table = FRAMES["scores"].assign(label=labels, site=site)
    table.to_csv("all.csv")
    table.to_parquet("all.parquet")
    options = {"class_names": NAMES, "groups": site, "ignore_index": "-100"}
    expected = itv.audit(SCORES, labels, ALLOWED, **options).to_dict()
    rest = ["--labels", f"{path}:Label", "--groups", f"{path}:site", "--allowed", "allowed.csv"]
    for scores in (path, f"{path}:cat,dog,émeu"):
        assert figures("--scores", scores, *rest, "--ignore-index", "-100") == expected


@pytest.mark.parametrize("names", [["1.1", "1.10"], ["01", "1"], [2, 10], [0.5, 1.5]])
@pytest.mark.parametrize("index", [False, True])
def test_groups_that_look_like_numbers_stay_apart(figures, names, index):
    groups = np.resize(names, 40)
    pd.DataFrame({"version": groups}).to_csv("groups.csv", index=index)
    expected = itv.audit(SCORES, LABELS, ALLOWED, class_names=NAMES, groups=groups).to_dict()
    assert figures(*CSV, "--groups", "groups.csv") == expected


def test_parquet_columns_of_lists_and_a_comparison(figures):
    columns = {"a": list(SCORES), "b": list(-SCORES), "y": LABELS, "mask": list(ALLOWED)}
    pd.DataFrame(columns).to_parquet("p")
    rest = ["--labels", "p:y", "--allowed", "p:mask"]
    assert figures("--scores", "p:a", *rest) == PLAIN
    expected = itv.compare({"p:a": SCORES, "p:b": -SCORES}, LABELS, ALLOWED)
    assert figures("--scores", "p:a", "--scores", "p:b", *rest) == expected.to_dict()


@pytest.mark.parametrize(
    ("role", "data", "cause"),
    [
        ("scores", "a,b\n1,2\n3,oops\n", "column 'b' holds 'oops' in row 1"),
        ("scores", "a,b\n1,2\n3,\n", "column 'b' is empty or NaN in row 1"),
        ("scores", "a;b\n1,5;2\n3;1.234\n", "holds '1,5'"),
        ("scores", "a,b\n1,2\n3,4,5\n", "can't be read as a table"),
        ("scores", "a,b,c\n1,2\n3,4\n", "3 names in its header, but 2 columns"),
        ("scores", "", "it has no rows"),
        ("scores", b"caf\xe9,b\n1,2\n", "save it as CSV UTF-8"),
        ("scores", b"PAR1 and no more", "is damaged"),
        ("scores", b"\x93NUMPY\x01", "is damaged"),
        ("scores", b"\x1f\x8b\x08\0\0\0", "not a text file"),
        ("labels", "0\n" * 41, "41 rows that aren't empty, but the scores have 40"),
        ("labels", "dog\n" + "cat\n" * 40, "41 rows"),
        ("labels", "a,b\n" + "1,2\n" * 40, "pass labels.csv:COLUMN"),
    ],
    ids=range(13),
)
def test_a_bad_table_gets_one_line_with_the_cause(refusal, role, data, cause):
    Path(f"{role}.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    assert cause in refusal(*CSV)


def test_bad_flags(refusal):
    np.save("objects.npy", np.array([{}]))
    assert "Python objects" in refusal("--scores", "objects.npy")
    assert "Did you mean 'dog'" in refusal("--scores", "scores.csv:cat,dgo")
    assert "no file 'absent.csv:y'" in refusal("--scores", "absent.csv:y")
    assert "--allowed FILE[:KEY] is missing" in refusal(*CSV[:4])
    assert "either FILE.npz" in refusal()
    assert "would overwrite" in refusal(*CSV, "--out", "labels.csv")
    save(index=True)
    FRAMES["labels"][::-1].to_csv("labels.csv")
    assert "rows in another order" in refusal(*CSV)


@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(40), np.arange(40) * 7, pd.MultiIndex.from_product([range(20), ["a", "b"]])],
    ids=range(3),
)
def test_parquet_rows_in_another_order_are_refused(figures, refusal, index):
    tables = FRAMES | {"lists": pd.DataFrame({"z": list(SCORES)})}
    for name, table in tables.items():
        table.set_axis(index).to_parquet(name)
        table.set_axis(index).sample(frac=1, random_state=0).to_parquet(f"shuffled-{name}")
    np.save("scores.npy", SCORES)
    flags = "--scores {} --labels {} --allowed {}".format
    assert figures(*flags("scores", "labels", "allowed").split()) == WITH_NAMES
    for files in [
        ("scores", "shuffled-labels", "allowed"),
        ("shuffled-scores", "labels", "allowed"),
        ("lists", "shuffled-labels", "shuffled-allowed"),
        ("scores.npy", "labels", "shuffled-allowed"),
        ("scores --scores shuffled-scores", "labels", "allowed"),
    ]:
        assert "rows in another order" in refusal(*flags(*files).split())


def test_a_table_without_an_index_goes_by_position(figures):
    FRAMES["scores"].to_parquet("scores", index=False)
    FRAMES["labels"].set_axis(np.arange(40)[::-1]).to_parquet("labels")
    assert figures("--scores", "scores", "--labels", "labels", *CSV[4:]) == WITH_NAMES


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_numbers_are_read_exactly_and_without_a_warning(options):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((2000, 3)) * 10.0 ** rng.integers([-3, -30, -320], [3, 30, 300])
    values[0] = 5e-324, np.finfo(float).max, np.finfo(float).tiny
    pd.DataFrame(values, columns=NAMES).to_csv("scores.csv", index=False, **options)
    source = Source("scores.csv", None)
    np.testing.assert_array_equal(Reader([source]).read(source, "scores"), values)


def test_names_stay_text_in_the_report_and_its_plot(figures):
    name = "<script>$x^$ & \x1b"
    save(lambda text: text.replace("dog", name))
    figures(*CSV, "--groups", "labels.csv", "--out", "report.html")
    page = Path("report.html").read_text("utf-8")
    assert "gains: &lt;script&gt;$x^$ &amp;" in page
    image = base64.b64decode(re.search('base64,([^"]*)', page)[1]).decode()
    assert not any(text in page + image for text in ("<script", "\x1b"))
