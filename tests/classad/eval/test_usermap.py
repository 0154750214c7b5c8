import pytest

from shunter.classad.eval.usermap import UserMap
from shunter.config.files import read_files, read_source
from shunter.diagnostics import ShunterError
from shunter.sources import Sources


def files_at(path):
    return list(read_files(Sources(), path, []))


def test_the_first_fitting_line_wins():
    user_map = UserMap.parse('# note\r\n* ab one\r\n* /^a(.)/i two\\1\r\n* ac three\r\n* "x y" "p q"', "map")
    assert [user_map.look_up(key) for key in ("ab", "AB", "ac", "x y", "z")] == [
        "one",
        "twoB",
        "twoc",
        "p q",
        None,
    ]
    assert user_map.findings == []


def test_a_prefix_map_takes_the_longest_prefix():
    user_map = UserMap.parse("* /cms short\n* /cms/de long", "map", prefix=True)
    assert [user_map.look_up(key) for key in ("/cms/de/x", "/cms/fr", "/cm")] == ["long", "short", None]


def test_skipped_lines_are_reported():
    user_map = UserMap.parse(
        "alice cms\n* /(/ x\n@include /no/such/file\n* bob atlas", "map", read_files=files_at
    )
    assert [finding.span.line for finding in user_map.findings] == [1, 2, 3]
    assert user_map.look_up("bob") == "atlas"


def test_includes_are_relative_and_do_not_nest(tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/b").write_text("* alice second\n* bob atlas\n@include .")
    (tmp_path / "more/a").write_text("* alice first")
    user_map = UserMap.parse("@include more", str(tmp_path / "map"), read_files=files_at)
    assert (user_map.look_up("alice"), user_map.look_up("bob")) == ("first", "atlas")
    assert [str(finding.span) for finding in user_map.findings] == [f"{tmp_path}/more/b:3"]


def test_a_fourth_field_is_reported():
    user_map = UserMap.parse("* alice cms, atlas\n* bob cms # a comment", "map")
    assert user_map.look_up("alice") == "cms,"
    assert [finding.span.line for finding in user_map.findings] == [1]


def test_a_map_from_a_web_page_or_a_word_processor(tmp_path):
    findings = []
    (path := tmp_path / "map").write_text("* a b\n* &quot;Bob Smith&quot; cms\n")
    read_source(Sources(), str(path), findings)
    assert [(finding.span.line, "web page" in finding.message) for finding in findings] == [(2, True)]
    assert [edit.text for edit in findings[0].fix.edits] == ['"', '"']
    path.write_text("{\\rtf1\\ansi\n* alice cms\\\n}")
    with pytest.raises(ShunterError, match="rich text"):
        files_at(str(path))
