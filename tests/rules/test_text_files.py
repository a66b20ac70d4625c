import gzip

import pytest

import itvcore as itv
from itvcore._inputs.text_files import decode_text, read_text

TEXT = "c café\n1 -2 0\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        *[("", encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be")],
        *[("\ufeff", f"utf-{form}") for form in ("8", "16-le", "16-be", "32-le", "32-be")],
    ],
)
def test_every_encoding_and_line_ending_reads_alike(tmp_path, mark, encoding, newline):
    path = tmp_path / "file"
    path.write_bytes((mark + TEXT.replace("\n", newline)).encode(encoding))
    assert read_text(path, max_bytes=1000) == TEXT


def test_an_undecodable_byte_is_replaced():
    assert decode_text(TEXT.encode("cp1252"), "file") == TEXT.replace("é", r"\xe9")


def test_a_typeset_file_in_windows_1252_reads_as_a_clean_one(tmp_path):
    path = tmp_path / "file"
    path.write_text("c café\np cnf 2\xa01\n1\xa0-2 0\n", "cp1252")
    assert itv.Rules.from_dimacs(path).count == 3


def test_the_limit_is_on_bytes(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"x" * 1000)
    assert len(read_text(path, max_bytes=1000)) == 1000
    with pytest.raises(ValueError, match="limit of 999 bytes"):
        read_text(path, max_bytes=999)


@pytest.mark.parametrize("data", [gzip.compress(TEXT.encode(), mtime=0), bytes(8)])
def test_a_binary_file_is_refused(tmp_path, data):
    path = tmp_path / "file"
    path.write_bytes(data)
    with pytest.raises(ValueError, match="not a text file"):
        read_text(path, max_bytes=1000)


def test_a_number_is_not_taken_for_a_file_descriptor():
    with pytest.raises(TypeError, match="path must be"):
        read_text(0, max_bytes=1000)
