"""Ad files, read and printed as HTCondor's tools read and print them."""

import pytest

from shunter.classad.formats.files import read_ads
from tests.classad.formats.fast.test_layouts import similar_ads
from tests.classad.formats.reading import printed
from tests.reference.tools import CORPUS, SHARED, root_config, run

FLAGS = {"long": "-long", "new": "-long:new", "json": "-json", "xml": "-xml"}
FILES = sorted(
    [*(CORPUS / "jobs").iterdir(), *(CORPUS / "slots").iterdir(), *(SHARED / "pool/slots").iterdir()]
)
ODD_AD = rb"""MyType = "Job"
ClusterId = 1
ProcId = 0
Text = "<&>\"x\\y'/ LATIN1 UTF8 CONTROL"
Path = "c:\"
_under = a<b && c =?= "<\" UTF8" && 'q<' > 1.5 && !d ?: e + -f
Nested = {1,"a",[b=1;aa={};'x y'=[ ]],x+1,undefined,error,-2.5}
ClaimId = "private"
_condor_privToken = "private"
Reals = {9.3, 1e16, 1e-7, -0.0, 1e999, -1e999, real("NaN"), 0.30000000000000004}
Real = 9.3
Negative = -3
Whole = -100.0
Instant = absTime("2020-01-01T00:00:00+02:00")
Period = relTime("1:00:00")
Failure = error
Nothing = undefined
"""
ODD_AD = ODD_AD.replace(b"LATIN1", b"\xe9").replace(b"UTF8", "é".encode()).replace(b"CONTROL", b"\t\1\x7f\v")


def ours(path, format):
    found = list(read_ads(str(path)))
    assert [str(entry.error) for entry in found if entry.error] == []
    return printed([entry.ad for entry in found], format)


def theirs(scratch, path, format, given="auto"):
    result = run("condor_status", f"-ads:{given}", path, "-any", FLAGS[format], config=root_config(scratch))
    assert (result.returncode, result.stderr) == (0, "")
    # Unlike `condor_q`, it leaves a blank line after each ad in XML.
    return result.stdout.replace("</c>\n\n", "</c>\n")


def pieces(text, format):
    """The printed ads and what surrounds them, in any order, since `condor_status` sorts ads."""
    separator = {"long": "\n\n", "new": "\n", "json": "\n}\n", "xml": "\n</c>\n"}[format]
    return sorted(piece.lstrip("[,\n").split("<classads>\n")[-1] for piece in text.split(separator))


def compare(scratch, path):
    count = 0
    for format in FLAGS:
        expected = theirs(scratch, path, format)
        assert pieces(ours(path, format), format) == pieces(expected, format)
        again = scratch / f"again.{format}"
        again.write_text(expected, encoding="utf-8", errors="surrogateescape")
        read_back = pieces(ours(again, "long"), "long")
        assert read_back == pieces(theirs(scratch, again, "long", format), "long")
        count = len(read_back) - 1
    return count


def test_the_corpus_is_there():
    assert len(FILES) >= 25


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_public_ads(scratch, path):
    assert compare(scratch, path) > 0


def test_odd_values(scratch):
    (scratch / "odd").write_bytes(ODD_AD)
    assert compare(scratch, scratch / "odd") == 1
    for format in FLAGS:
        assert ours(scratch / "odd", format) == theirs(scratch, scratch / "odd", format)


def test_history_files_and_json_lines(scratch):
    ads = (CORPUS / "jobs/osg-gram-ce-history.ads").read_text().strip().split("\n\n")
    history = scratch / "history"
    history.write_text("".join(f"{ad}\n*** Offset = 0 ClusterId = 1 ProcId = 0\n" for ad in ads))
    result = run("condor_history", "-file", history, "-forwards", "-jsonl", config=root_config(scratch))
    assert ours(history, "jsonl") == result.stdout
    assert result.stdout.count("\n") == len(ads) == 7


def test_many_similar_ads(scratch):
    (scratch / "similar").write_text(printed(similar_ads(1500, 3), "long"), encoding="utf-8")
    assert compare(scratch, scratch / "similar") == 1500
