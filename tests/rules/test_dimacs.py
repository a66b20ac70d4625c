import gzip

import numpy as np
import pytest

import itvcore as itv
from itvcore import reference
from support.rules import assert_survives_damage

CLAUSES = [[1, -2], [2, 3, -4], [-1, -3]]
PLAIN = "p cnf 4 3\n1 -2 0\n2 3 -4 0\n-1 -3 0\n"
EVERY_VECTOR = np.array(list(np.ndindex(2, 2, 2, 2)))

SPELLINGS = {
    "plain": PLAIN,
    "comments": "c über 0\nc\nc---\np cnf 4 3\n1 -2 0 c why\n  c 5 0\n2 3\nc x\n-4 0\n-1 -3 0 # y",
    "clauses over lines": "p cnf 4 3\n1\n-2\n0\n2 3\n-4 0 -1\n-3 0\n",
    "a projection's header": PLAIN.replace("4 3", "4 3 2"),
    "other line breaks": "c x\u20281 -2 0 c y\x852 3 -4 0\nc ind is short for index\f-1 -3 0",
    "one line": "p cnf 4 3\n1 -2 0 2 3 -4 0 -1 -3 0",
    "no header": "1 -2 0\n2 3 -4 0\n-1 -3 0\n",
    "satlib": PLAIN + "%\n0\n\n",
    "satlib without a header": "1 -2 0\n2 3 -4 0\n-1 -3 0\n%\n0\n",
    "percent alone": PLAIN + "%",
    "percent as a comment": "% rules\n1 -2 0\n% more\n2 3 -4 0\n-1 -3 0\n",
    "a spare zero": PLAIN + "0\n",
    "no last zero": PLAIN.removesuffix(" 0\n") + "\n",
    "tabs": PLAIN.replace(" ", "\t"),
    "spaces": "\n\n" + PLAIN.replace(" ", " \xa0 ").replace("\n", " \n\n "),
    "crlf": PLAIN.replace("\n", "\r\n") + "\x1a",
    "byte-order mark": "\ufeff" + PLAIN,
    "capitals and plus": "C rules\nP CNF 4 3\n+1 -2 0\n+2 +3 -4 0\n-1 -3 0\n",
    "repeats and tautologies": "1 1 -2 0\n2 3 -4 0\n-1 -3 0\n-1 -3 0\n4 -4 0",
}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        path = tmp_path / "rules.cnf"
        path.write_bytes(text.encode(encoding))
        return itv.Rules.from_dimacs(path, **options)

    return read


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_alike(read, spelling, encoding):
    expected = reference.Rules.from_clauses(CLAUSES, 4).check(EVERY_VECTOR)
    np.testing.assert_array_equal(read(SPELLINGS[spelling], encoding).check(EVERY_VECTOR), expected)


@pytest.mark.parametrize("ending", ["", "%\n0\n"])
@pytest.mark.parametrize("count", [0, 2])
def test_a_header_that_counts_too_few_clauses_gets_a_warning(read, count, ending):
    message = f"rules.cnf: the header counts {count} clauses, but the file has 3"
    with pytest.warns(UserWarning, match=message) as caught:
        rules = read(PLAIN.replace("4 3", f"4 {count}") + ending)
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_array_equal(rules.check(EVERY_VECTOR), read(PLAIN).check(EVERY_VECTOR))


@pytest.mark.parametrize("ending", ["", "\n", "\n%\n0\n"])
def test_a_truncated_file_is_refused_with_advice_that_works(read, ending):
    with pytest.raises(ValueError, match=r"truncated.* header is wrong, change .* clauses to 1\."):
        read("p cnf 4 1000\n1 -2 0" + ending)
    assert read("p cnf 4 1\n1 -2 0" + ending).count == 12


@pytest.mark.parametrize("header", ["", "p cnf 4 2\n"])
def test_a_file_cut_inside_its_last_clause_is_refused(read, header):
    with pytest.raises(ValueError, match=r"ends inside this clause.* end it with 0"):
        read(header + "1 -2 0\n3 4")
    assert read(header + "1 -2 0\n3 4 0").count == 9


@pytest.mark.parametrize(
    ("line", "ignored"),
    [
        ("c p show 1 0", "projection"),
        ("C IND 1 2 0", "projection"),
        ("c p weight 1 0.3 0", "weights"),
    ],
)
def test_an_ignored_directive_gets_one_warning(read, line, ignored):
    with pytest.warns(
        UserWarning, match=f"cnf: line 5, '{line}': the {ignored} .*ignored"
    ) as caught:
        assert read(f"{PLAIN}{line}\n{line}\n").count == read(PLAIN).count
    assert [warning.filename for warning in caught] == [__file__]


def test_a_gzipped_file_is_read_within_the_limit(read, tmp_path):
    path, packed = tmp_path / "rules.cnf.GZ", gzip.compress(PLAIN.encode("utf-16"))
    path.write_bytes(packed)
    assert itv.Rules.from_dimacs(path).count == read(PLAIN).count
    for data, message in [
        (packed[:-9], "not a complete gzip file"),
        (packed[:12] + bytes(20) + packed[32:], "not a complete gzip file"),
        (PLAIN.encode(), "not a complete gzip file"),
        (gzip.compress(b" " * (2**24 + 1), 1), "unpacks to more than the limit"),
    ]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=message):
            itv.Rules.from_dimacs(path)


def test_the_labels_need_not_all_be_mentioned(read):
    assert read("p cnf 5 1\n1 0").count == 16
    with pytest.warns(UserWarning, match="no rule"):
        assert read("p cnf 3 0").count == 8
    assert read("1 0", n_labels=3).count == 4
    assert read("p cnf 2 1\n1 0", labels=["a", "b", "c"]).count == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p cnf 2 1\n1  x2 0", "line 2, column 4: expected a whole number, found 'x2'"),
        ("c é\r\n\t1 −2 0", "line 2, column 4: expected a whole number"),
        ("1 2.0 0", "line 1, column 3: expected a whole number"),
        ("p cnf 2 1\n1 -3 0", "line 2, column 3: the literal '-3' is past the 2 variables"),
        ("1 " + "9" * 30 + " 0", "line 1, column 3: the literal .* past the limit of 65000"),
        ("-9223372036854775808 0", "line 1, column 1: the literal .* past the limit"),
        ("p cnf 4000000000 1\n1 0", "line 1, column 7: .* past the limit of 65000"),
        ("p wcnf 2 1\n1 0", "line 1, column 3: expected a header"),
        ("p cnf 2\n1 0", "line 1, column 1: expected a header"),
        ("p cnf 2 -1\n1 0", "line 1, column 9: expected a header"),
        ("p cnf 2 1 1 0\n2 0", "line 1, column 11: expected a header"),
        ("1 0\np cnf 2 1", "line 2, column 1: the header must come once"),
        ("p cnf 2 3\n1 0\n2 -1", "line 3, column 1: .* never closed, .* 3 clauses, .* has 2"),
        ("p cnf 2 2\n1\n2 0", "line 2, column 1: .* several lines, .* 2 clauses, .* has 1"),
        ("p cnf 2 2\n", "line 1, column 1: the header counts 2 clauses, but the file has 0"),
        ("1 -2\n2 3\n", "line 1, column 1: this clause is never closed"),
        ("c nothing\n", "no header and no clause"),
        ("p cnf 0 0", "no labels"),
        ("1 2 0\n-1 0\n-2 0\n1 3 0", "contradictory.* line 3"),
        ("p cnf 2 2\n1 0\n0", "contradictory.* line 3 is empty"),
    ],
)
def test_a_fault_is_named_with_its_place(read, text, message):
    with pytest.raises(ValueError, match=f"rules.cnf.*{message}"):
        read(text)


def test_too_few_labels_are_refused(read):
    with pytest.raises(ValueError, match="4 variables are past the 2 labels given"):
        read(PLAIN, labels=["a", "b"])


def test_a_file_past_the_limit_is_refused(read):
    with pytest.raises(ValueError, match="limit of 16,777,216 bytes"):
        read(PLAIN + " " * 2**24)


@pytest.mark.filterwarnings("ignore:.*(the header counts|no rule)")
def test_damaged_text_gives_rules_or_a_clear_error(read):
    pieces = [*"0123456789-+ \t\n\r%cp#é\x00", "cnf", " 0 ", "9" * 20, "\ufeff"]
    clear = r"line \d+, column \d+|contradictory|no header|no labels|not a text file"
    assert_survives_damage(read, list(SPELLINGS.values()), pieces, clear)
