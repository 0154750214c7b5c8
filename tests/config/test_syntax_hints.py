"""Files as people save, paste and mistype them."""

import pytest

from shunter.config.errors import ConfigError
from shunter.config.loader import ConfigReader
from shunter.config.syntax_hints import listed_name_help

CLEAN = """\
# A route
JOB_ROUTER_ROUTE_A @=jrt
  REQUIREMENTS Owner == "ann"
  default_queue = short
@jrt
JOB_ROUTER_ROUTE_B @=jrt
  SET X 1
@jrt
JOB_ROUTER_ROUTE_NAMES = A B
"""


def values(config):
    return {definition.name: definition.value.text for definition in config.definitions()}


def repaired(text, findings):
    lines = text.split("\n")
    for span, new in sorted((edit for finding in findings for edit in finding.fix.edits), reverse=True):
        line = lines[span.line - 1]
        lines[span.line - 1] = line[: span.column - 1] + new + line[span.column - 1 + span.length :]
    return "\n".join(lines)


def read_bytes(tmp_path, data):
    (tmp_path / "site.conf").write_bytes(data)
    reader = ConfigReader("TOOL")
    reader.read_path(tmp_path / "site.conf")
    return reader.config


@pytest.mark.parametrize(
    ("data", "safe_fixes"),
    [
        (CLEAN.encode("utf-8-sig"), [True]),
        (CLEAN.replace("\n", "\r\n").encode(), []),
        (CLEAN.replace("\n", "\r").encode(), []),
        (CLEAN.rstrip().encode(), []),
        (CLEAN.replace("A route", "Caf\xe9\xa0route").encode("latin-1"), []),
        (CLEAN.replace("A route", "A\xa0\u201croute\u201d").encode(), []),
        (CLEAN.replace("= A B", "=\xa0A\xa0B").encode("latin-1"), [False, False]),
        (CLEAN.replace("\nJOB_ROUTER_ROUTE_B", "\n\ufeffJOB_ROUTER_ROUTE_B").encode(), [True]),
    ],
)
def test_saved_files_read_as_clean_ones(read, tmp_path, data, safe_fixes):
    config = read_bytes(tmp_path, data)
    assert values(config) == values(read(CLEAN))
    assert [finding.fix.safe for finding in config.findings] == safe_fixes


def test_non_breaking_spaces(read):
    text = CLEAN.replace(" ", "\xa0").replace("#\xa0A\xa0", "# A ")
    config = read(text)
    assert values(config) == values(read(CLEAN))
    assert {(finding.rule, finding.severity) for finding in config.findings} == {
        ("pasted-characters", "warning")
    }
    assert repaired(text, config.findings) == CLEAN


def test_strings_keep_their_characters(read):
    text = '"a\xa0\\"\u201cb\u201d\xa0"'
    config = read(f"X = {text}\n")
    assert (config.get("X"), config.findings) == (text, [])


@pytest.mark.parametrize("string", ["\u201cann\u201d", '"ann\u201d', '\u201cann"'])
def test_curly_quotes(read, string):
    text = CLEAN.replace('"ann"', string)
    (finding,) = read(text).findings
    assert "curly quote" in finding.message
    assert repaired(text, [finding]) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16(tmp_path, encoding):
    with pytest.raises(ConfigError, match="is saved as UTF-16"):
        read_bytes(tmp_path, CLEAN.encode(encoding))


@pytest.mark.parametrize("prefix", ["> ", ">", "> > "])
@pytest.mark.parametrize("skipped", [0, 1, 8])
def test_quoted_mail(read, refusal, prefix, skipped):
    lines = CLEAN.splitlines(keepends=True)
    text = "".join([*lines[:skipped], *(prefix + line for line in lines[skipped:])])
    finding = refusal(text)
    assert "mail" in finding.message
    assert values(read(repaired(text, [finding]))) == values(read(CLEAN))


def test_wrapped_lines(read, refusal):
    assert "wrapped" in refusal('X = a\n&& Owner == "x"\n').help
    assert "wrapped" in refusal("# a long\ncomment\n").help
    assert "wrapped" in read('X = a &&\nOwner == "x"\n').findings[0].help


@pytest.mark.parametrize("opener", [" @jrt", "@=jrt", " = @jrt", " =@jrt", " = @=jrt", " @ = jrt", " =", ""])
def test_bad_opener(refusal, opener):
    text = CLEAN.replace("B @=jrt", f"B{opener}")
    finding = refusal(text)
    assert (finding.rule, finding.span.line) == ("block-marker", 6)
    assert "`JOB_ROUTER_ROUTE_B`" in finding.message
    assert repaired(text, [finding]) == CLEAN


@pytest.mark.parametrize("closer", ["@end\n", "@JRT\n", "@jrt # done\n", "@=jrt\n", ""])
def test_a_block_that_swallows_the_next(read, closer):
    text = CLEAN.replace("short\n@jrt\n", f"short\n{closer}")
    (finding,) = read(text).findings
    assert (finding.rule, finding.severity) == ("block-marker", "error")
    assert "`JOB_ROUTER_ROUTE_A`, opened on line 2" in finding.message
    assert repaired(text, [finding]) == CLEAN


@pytest.mark.parametrize("closer", ["@end\n", ""])
def test_a_block_that_never_ends(refusal, closer):
    finding = refusal(CLEAN.replace("1\n@jrt\n", f"1\n{closer}"))
    assert finding.rule == "block-marker"
    assert "`JOB_ROUTER_ROUTE_B`, opened on line 6" in finding.message


def test_a_stray_end_tag(refusal):
    finding = refusal(CLEAN + "@jrt\n")
    assert (finding.rule, finding.span.line) == ("block-marker", 10)


def test_an_indented_last_line_without_a_break(read):
    config = read("X @=end\n1\n  @end")
    assert config.get("X") == "1"
    assert repaired("X @=end\n1\n  @end", config.findings).endswith("@end\n")


@pytest.mark.usefixtures("lts")
def test_plus_equals_does_not_append(read):
    config = read("X = a\nX += b\n")
    assert config.get("X") == "b"
    assert "replaces" in config.findings[0].message


@pytest.mark.parametrize(
    ("listing", "name", "cause"),
    [
        ("Gpu # the main one", "main", "no comment"),
        ("Gpu #main", "#main", "no comment"),
        ('"Gpu, Cpu"', '"Gpu', "quotes"),
        ("Gpu; Cpu", "Gpu;", "`;`"),
        ("Gpu # Gpu", "Gpu", "usual"),
    ],
)
def test_why_a_listed_name_stands_for_nothing(listing, name, cause):
    assert cause in listed_name_help(listing, name, "usual")
