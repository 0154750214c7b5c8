import bz2
import gzip
import subprocess
import sys

import pytest

from shunter.classad.formats.files import FORMATS, read_ads
from shunter.diagnostics import ShunterError
from tests.classad.formats.reading import ads, printed

TEXT = "".join(f'ClusterId = {number}\nName = "Zoë {number}"\n\n' for number in range(8000))


def read(tmp_path, data):
    (tmp_path / "jobs").write_bytes(data)
    return list(read_ads(str(tmp_path / "jobs")))


@pytest.mark.parametrize("encode", [bytes, gzip.compress, lambda data: b"\xef\xbb\xbf" + data])
def test_plain_gzipped_and_marked(tmp_path, encode):
    assert printed([entry.ad for entry in read(tmp_path, encode(TEXT.encode()))], "long") == TEXT


def test_bytes_that_are_not_utf8_pass_through(tmp_path):
    data = b'Name = "Zo\xeb \xff"\n\n'
    assert printed([read(tmp_path, data)[0].ad], "long").encode("utf-8", "surrogateescape") == data


@pytest.mark.parametrize("format", FORMATS)
def test_truncated_gzip_gives_the_whole_ads_and_an_error(tmp_path, format):
    expected = ads(TEXT)
    data = gzip.compress(printed(expected, format).encode())
    *whole, last = read(tmp_path, data[: len(data) // 2])
    assert len(whole) > 3000
    assert [entry.ad for entry in whole] == expected[: len(whole)]
    assert "gzip data" in last.error.message
    assert "cut off" in last.error.message


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("A = 1\n".encode("utf-16"), "UTF-16"),
        ("A = 1\n".encode("utf-16-be"), "UTF-16"),
        (gzip.compress("A = 1\n".encode("utf-16-le")), "UTF-16"),
        (b"\x7fELF\2\1\1\0\0\0", "binary"),
        (bz2.compress(b"A = 1\n"), "bzip2"),
    ],
    ids=range(5),
)
def test_what_is_not_text_is_named(tmp_path, data, words):
    with pytest.raises(ShunterError, match=words):
        read(tmp_path, data)


@pytest.mark.parametrize(("name", "words"), [("missing", "No such file"), (".", "Is a directory")])
def test_unreadable_paths(tmp_path, name, words):
    with pytest.raises(ShunterError, match=words):
        read_ads(str(tmp_path / name))


def test_standard_input_imports_no_other_format():
    script = (
        "import sys; from shunter.classad.formats.files import read_ads;"
        "print([(entry.file, str(entry.ad)) for entry in read_ads('-')], 'json' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], input=gzip.compress(b"A=1"), capture_output=True)
    assert result.stdout == b"[('<stdin>', 'A = 1\\n')] False\n"
