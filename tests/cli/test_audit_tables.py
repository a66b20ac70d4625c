"""`itvcore audit --scores`, with arrays and tables as people save them."""

import base64
import gzip
import itertools
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import itvcore as itv
from support.audit import true_probs, validation_set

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
        text = frame.to_csv(**{"index": False, "lineterminator": "\n", **options})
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
        {"edit": lambda text: text.replace("True", "Yes").replace("False", "no")},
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
        lambda path, array: pd.DataFrame(array).add_prefix("column_").to_csv(path, index=False),
        lambda path, array: pd.DataFrame(array).to_csv(path, index=False),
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


def test_arrays(figures, tmp_path):
    # A path with a colon, which on Windows comes only after a drive.
    scores = str(tmp_path / ("z.npy" if os.name == "nt" else "z:1.npy"))
    np.save(scores, SCORES)
    np.savez("p.npz", y=LABELS, named=NAMED, Allowed=ALLOWED)
    Path("names.txt").write_text("\n".join(NAMES) + "\n", "utf-8")
    start = ["--scores", scores, "--allowed", "p.npz"]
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


@pytest.mark.parametrize(
    "names", [["1.1", "1.10"], ["01", "1"], [2, 10], ["02139", "10001"], ["a;b", "c|d;e"]]
)
@pytest.mark.parametrize("index", [False, True])
def test_groups_that_look_like_numbers_stay_apart(figures, names, index):
    groups = np.resize(names, 40)
    pd.DataFrame({"version": groups}).to_csv("groups.csv", index=index)
    expected = itv.audit(SCORES, LABELS, ALLOWED, class_names=NAMES, groups=groups).to_dict()
    assert figures(*CSV, "--groups", "groups.csv:version") == expected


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
        ("scores", "a,b,c\n" + "1,2,3\n" * 39 + "3,oops,4\n", "column 'b' holds 'oops' in row 39"),
        ("scores", "a,b,c\n" + "1,2,3\n" * 39 + "3,,4\n", "column 'b' is empty or NaN in row 39"),
        ("scores", "a;b;c\n" + "1,5;2;3\n" * 39 + "oops;1;1\n", "holds 'oops' in row 39"),
        ("scores", "a;b;c\n" + "1,5;2;3\n" * 39 + "3;1.234;4\n", "holds '1,5'"),
        ("scores", "a,b,c\n" + "1%,2%,3%\n" * 40, "holds '1%' in row 0"),
        ("scores", "a,b\n1,2\n3,4,5\n", "can't be read as a table"),
        ("scores", "a,b,c\n" + "1,2\n" * 40, "column 'c' is empty"),
        ("scores", "a,b,c,d\n" + "1,2,3,4\n" * 40, "4 columns of numbers, but the mask has 3"),
        ("scores", "a,b,c\n" + "1,2,3\n" * 41, "scores.csv has 41 rows"),
        ("scores", "a,b,c\nnats,nats,nats\n" + "1,2,3\n" * 40, "holds 'nats' in row 0"),
        ("scores", "```csv\na,b,c\n" + "1,2,3\n" * 40 + "```\n", "holds '```' in row 40"),
        ("scores", "", "it has no rows"),
        ("scores", b"caf\xe9,b\n1,2\n", "save it as CSV UTF-8"),
        ("scores", b"PAR1 and no more", "is damaged"),
        ("scores", b"\x93NUMPY\x01", "is damaged"),
        ("scores", b"\x1f\x8b\x08\0\0\0", "Unpack it"),
        ("scores", b"BZh9\0\0", "not a text file"),
        ("allowed", "cat,dog,émeu\n" + "WAHR,WAHR,FALSCH\n" * 40, "TRUE and FALSE"),
        ("labels", "0\n" * 41, "labels.csv has 41 rows"),
        ("labels", "dog\n" + "cat\n" * 40, "labels.csv has 41 rows"),
        ("labels", "label\n" + "cat\n" * 39, "labels.csv has 39 rows"),
        ("labels", "a,b\n" + "1,2\n" * 40, "pass labels.csv:COLUMN"),
        ("labels", "cat,dog\n" + "cat\n" * 39, "pass labels.csv:COLUMN"),
    ],
    ids=itertools.count(),
)
def test_a_bad_table_gets_one_line_with_the_cause(refusal, role, data, cause):
    Path(f"{role}.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    assert cause in refusal(*CSV)


def test_bad_flags(refusal):
    np.save("objects.npy", np.array([{}]))
    assert "Python objects" in refusal("--scores", "objects.npy", *CSV[2:])
    np.save("number.npy", 1.0)
    assert "scores" in refusal("--scores", "number.npy", *CSV[2:])
    assert "Did you mean 'dog'" in refusal("--scores", "scores.csv:cat,dgo", *CSV[2:])
    assert "no file 'absent.csv:y'" in refusal("--scores", "absent.csv:y")
    assert "--allowed FILE[:KEY] is missing" in refusal(*CSV[:4])
    assert "either FILE.npz" in refusal()
    assert "would overwrite" in refusal(*CSV, "--out", "labels.csv")
    assert "no two tables have a spare column 'id'" in refusal(*CSV, "--match-rows", "id")


def test_a_comma_file_with_other_separators_and_a_long_text_in_a_cell(figures):
    notes = ["x" * 200_000, *["a"] * 37, "b;c", "d|e;f"]
    FRAMES["labels"].assign(notes=notes).to_csv("labels.csv", index=False)
    FRAMES["scores"].assign(notes=notes).to_csv("scores.csv", index=False)
    assert figures(*CSV) == WITH_NAMES
    assert figures(*CSV[:3], "labels.csv:label", *CSV[4:]) == WITH_NAMES


@pytest.mark.parametrize("key", ["", ":x"])
def test_the_tables_of_r(figures, key):
    for role, frame in (FRAMES | {"labels": pd.DataFrame({"x": NAMED})}).items():
        numbered = frame.set_axis([str(i + 1) for i in range(40)])
        text = numbered.to_csv(sep=" ", index_label=False, quoting=2)
        Path(f"{role}.csv").write_text(
            text.replace("True", "TRUE").replace("False", "FALSE"), "utf-8"
        )
    assert figures(*CSV[:3], f"labels.csv{key}", *CSV[4:]) == WITH_NAMES


def test_a_compressed_csv(figures):
    FRAMES["scores"].to_csv("scores.csv.gz")
    assert figures("--scores", "scores.csv.gz", *CSV[2:]) == WITH_NAMES


@pytest.mark.parametrize("scores", ["all.csv", "all.csv:0,1"])
def test_a_header_of_numbers_and_a_name(figures, scores):
    pd.DataFrame(SCORES[:, :2]).assign(label=LABELS % 2).to_csv("all.csv", index=False)
    np.save("allowed.npy", ALLOWED[:, :2])
    result = figures("--scores", scores, "--labels", "all.csv:label", "--allowed", "allowed.npy")
    assert result == itv.audit(SCORES[:, :2], LABELS % 2, ALLOWED[:, :2]).to_dict()


@pytest.mark.parametrize("labels", ["all.csv:label", "labels.csv"])
def test_columns_that_count_are_columns(figures, labels):
    scores = pd.DataFrame(np.column_stack([np.arange(1, 6), SCORES[:20, 0].reshape(5, 4)]))
    scores.columns = list("abcde")
    scores.assign(label=range(5))[["label", *"abcde"]].to_csv("all.csv", index=False)
    pd.DataFrame({"label": range(5), "site": [0, 1, 0, 1, 0]}).to_csv("labels.csv", index=False)
    np.save("allowed.npy", np.ones(5, bool))
    flags = ["--labels", labels, "--allowed", "allowed.npy"]
    expected = itv.audit(scores.to_numpy(), range(5), [True] * 5, class_names=list("abcde"))
    scores.to_csv("scores.csv", index=False)
    path = "all.csv" if ":" in labels else "scores.csv"
    assert figures("--scores", path, *flags) == expected.to_dict()


@pytest.mark.parametrize("other", [np.arange(1000, 1040), LABELS % 2], ids=["ids", "labels"])
def test_whole_numbers_beside_one_logit_are_no_second_class(figures, refusal, other):
    table = pd.DataFrame({"other": other, "logit": SCORES[:, 0]})
    table.to_csv("scores.csv", index=False)
    np.savez("rest.npz", labels=LABELS % 2, allowed=[True, True])
    rest = ["--labels", "rest.npz", "--allowed", "rest.npz"]
    assert "column 'other' has only whole numbers" in refusal("--scores", "scores.csv", *rest)
    accuracy = figures("--scores", "scores.csv:other,logit", *rest)["accuracy_before"]
    assert accuracy["value"] == np.mean(table.to_numpy().argmax(1) == LABELS % 2)


def test_a_class_may_have_only_the_probabilities_0_and_1(figures):
    probs = itv.softmax(SCORES, np.equal.outer(LABELS == 0, [True, False, False]))
    pd.DataFrame(probs, columns=NAMES).to_csv("scores.csv", index=False)
    assert figures(*CSV)["accuracy_before"]["value"] == np.mean(probs.argmax(1) == LABELS)


@pytest.mark.parametrize("empty", ['""', ""])
@pytest.mark.parametrize("place", [0, 7, 39])
@pytest.mark.parametrize("key", ["", ":site"])
def test_an_empty_cell_in_a_single_column_is_the_group_none(figures, empty, place, key):
    groups = ["a", "b"] * 20
    groups[place] = None
    Path("groups.csv").write_text("".join(f"{x or empty}\n" for x in ["site", *groups]))
    expected = itv.audit(SCORES, LABELS, ALLOWED, class_names=NAMES, groups=groups).to_dict()
    assert figures(*CSV, "--groups", f"groups.csv{key}") == expected


def test_a_column_that_fits_in_two_ways_is_refused(refusal, figures):
    Path("groups.csv").write_text("\n".join(["site", "", "c", *["a", "b"] * 19]) + "\n")
    message = refusal(*CSV, "--groups", "groups.csv")
    assert "two ways" in message
    assert "pass groups.csv:site" in message
    assert len(figures(*CSV, "--groups", "groups.csv:site")["groups"]) == 4


@pytest.mark.parametrize(
    "text",
    [
        '"cat"\n"dog"\n"émeu"\n',
        "\ufeff cat\r\n\r\ndog\r\n'émeu'",
        '"cat","dog","émeu"',
        '["cat", "dog", "émeu"]\n',
    ],
)
def test_class_names_as_people_write_them(figures, text):
    np.save("scores.npy", SCORES)
    Path("names.txt").write_bytes(text.encode())
    assert figures("--scores", "scores.npy", *CSV[2:], "--class-names", "names.txt") == WITH_NAMES


def test_columns_with_a_prefix_need_class_names(figures, refusal):
    FRAMES["scores"].add_prefix("logit_").to_csv("scores.csv", index=False)
    assert "--class-names" in refusal(*CSV)
    Path("names.txt").write_text("\n".join(NAMES), "utf-8")
    assert figures(*CSV, "--class-names", "names.txt") == WITH_NAMES


def test_scores_and_masks_in_one_table_are_matched_by_position_on_request(figures, refusal):
    masks = FRAMES["allowed"][NAMES].add_prefix("ok_")
    FRAMES["scores"].join([masks, FRAMES["labels"]]).to_csv("all.csv")
    flags = ["--scores", "all.csv", "--labels", "all.csv:label"]
    flags += ["--allowed", f"all.csv:{','.join(masks)}"]
    assert "--match-columns position" in refusal(*flags)
    assert figures(*flags, "--match-columns", "position") == WITH_NAMES


def test_scores_may_be_probabilities(figures, refusal):
    probs = true_probs(SCORES)
    expected = -np.log(probs[np.arange(40), LABELS])[ALLOWED[np.arange(40), LABELS]].mean()
    pd.DataFrame(probs, columns=NAMES).to_csv("scores.csv", index=False)
    assert figures(*CSV)["log_loss_before"]["value"] == pytest.approx(expected)
    assert figures(*CSV, "--scores-are", "logits")["scores_are"] == "logits"
    pd.DataFrame(100 * probs, columns=NAMES).to_csv("scores.csv", index=False)
    assert "Pass --scores-are probs to" in refusal(*CSV)
    result = figures(*CSV, "--scores-are", "probs")
    assert result["log_loss_before"]["value"] == pytest.approx(expected)
    save()
    assert "pass --scores-are logits" in refusal(*CSV, "--scores-are", "probs")


def test_a_compressed_csv_has_a_limit(refusal):
    Path("scores.csv.gz").write_bytes(gzip.compress(b"0,0,0\n" * 1_000_000) * 42)
    assert "limit of 250,000,000 bytes" in refusal("--scores", "scores.csv.gz", *CSV[2:])


def test_the_dictionary_of_parquet_labels_names_no_columns(figures, refusal):
    np.savez("p.npz", scores=SCORES, allowed=ALLOWED)
    flags = ["--scores", "p.npz", "--allowed", "p.npz", "--labels", "labels.parquet"]
    pd.DataFrame({"y": pd.Categorical(NAMED, NAMES[::-1])}).to_parquet("labels.parquet")
    assert "--class-names" in refusal(*flags)
    pd.DataFrame({"y": pd.Categorical(NAMED, NAMES, ordered=True)}).to_parquet("labels.parquet")
    assert figures(*flags) == WITH_NAMES


def test_a_parquet_file_is_measured_before_it_is_unpacked(refusal, monkeypatch):
    def no_room(size, *others, empty=np.empty, **options):
        if np.prod(size) > 1e6:
            raise MemoryError
        return empty(size, *others, **options)

    monkeypatch.setattr("pyarrow.parquet.ParquetFile.read", pytest.fail)
    pd.DataFrame(np.zeros((100_000, 3))).to_parquet("scores")
    assert "scores has 100,000 rows" in refusal("--scores", "scores", *CSV[2:])
    flags = ["--scores", "scores:0,1", "--labels", "scores:2", "--allowed", "scores:0,1"]
    monkeypatch.setattr(np, "empty", no_room)
    assert "doesn't fit in memory" in refusal(*flags)


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_numbers_are_read_exactly(figures, options):
    """Each row's best score is one unit in the last place above a rival on either side."""
    rng = np.random.default_rng(0)
    best = rng.standard_normal(2000) * 10.0 ** rng.integers(-300, 30, 2000)
    rival = np.nextafter(best, -np.inf)
    pd.DataFrame({"a": rival, "b": best, "c": rival}).to_csv("scores.csv", index=False, **options)
    np.savez("p.npz", labels=np.ones(2000, int), allowed=np.ones(3, bool))
    result = figures(*CSV[:2], "--labels", "p.npz", "--allowed", "p.npz")
    assert result["accuracy_before"]["value"] == 1


def test_names_stay_text_in_the_report_and_its_plot(figures):
    name = "<script>$x^$ & \x1b"
    save(lambda text: text.replace("dog", name))
    figures(*CSV, "--groups", "labels.csv", "--out", "report.html")
    page = Path("report.html").read_text("utf-8")
    assert "gains: &lt;script&gt;$x^$ &amp;" in page
    image = base64.b64decode(re.search('base64,([^"]*)', page)[1]).decode()
    assert not any(text in page + image for text in ("<script", "\x1b"))
