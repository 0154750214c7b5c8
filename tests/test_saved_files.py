"""Files as people save and paste them give the clean file's result, or a message that names the cause."""

import gzip
import json
import re
import textwrap
from pathlib import Path

import pytest

from shunter.classad.formats.files import FORMATS
from tests.classad.formats.reading import ads, printed

SITE = """\
JOB_ROUTER_ROUTE_NAMES = Only
JOB_ROUTER_CLASSAD_USER_MAP_NAMES = Groups
CLASSAD_USER_MAPFILE_Groups = groups.map
JOB_ROUTER_ROUTE_Only @=end
  REQUIREMENTS Owner != "guest" && Cmd != ""
  UNIVERSE grid
  GridResource = "batch slurm"
  EVALSET BatchProject userMap("Groups", Owner)
  default_queue = cpu
  COPY Cmd Program
@end
"""
MAP = '* ada stars\n* "j\u00f6rg" "dark matter"\n'
JOBS = """\
ClusterId = 1
ProcId = 0
JobUniverse = 5
Owner = "ada"
Cmd = "caf\udce9 \u65e5\u672c"

ClusterId = 2
ProcId = 0
JobUniverse = 5
Owner = "j\u00f6rg"
Cmd = "run"
"""
CASES = '[[case]]\njob = { Owner = "ada", Cmd = "run" }\nroute = "Only"\n'
SUBMIT = 'executable = /bin/true\n+Title = "caf\udce9"\nqueue\n'
CLEAN = {"site.conf": SITE, "groups.map": MAP, "jobs": JOBS, "cases.toml": CASES, "job.sub": SUBMIT}
BANNER = "\n\n-- Schedd: ce.example.org : <192.0.2.1:9619?... @ 01/02/27 09:00:00\n"


def encoded(text):
    return text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")


def spaced(space):
    return lambda text: re.sub(r'("[^"\n]*")| ', lambda found: found[1] or space, text)


def quotes(opening, closing):
    return lambda text: re.sub(r'"([^"\n]*)"', rf"{opening}\1{closing}", text)


def mailed(text):
    return textwrap.indent(text, "> ")


def fenced(text):
    return f"```\n{text}```\n"


def coloured(text):
    return re.sub(r"(?m)^.+", "\x1b[32m\\g<0>\x1b[0m", text)


def zipped(text):
    return gzip.compress(encoded(text))


def from_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


@pytest.fixture
def run(shunter, tmp_path, monkeypatch):
    """Runs the command that reads `file`, once that holds `text`."""
    monkeypatch.chdir(tmp_path)
    for name, text in CLEAN.items():
        Path(name).write_bytes(encoded(text))

    def run(file="jobs", text=JOBS):
        Path(file).write_bytes(encoded(text))
        if file == "cases.toml":
            return shunter("test", "-c", "site.conf", file)
        return shunter("route", "-c", "site.conf", file if file == "job.sub" else "jobs")

    return run


def test_the_clean_files(run):
    first, second = ads(run().out)
    assert (first.text("BatchProject"), first.text("Program")) == ('"stars"', '"caf\udce9 \u65e5\u672c"')
    assert (second.text("BatchProject"), second.text("BatchQueue")) == ('"dark matter"', '"cpu"')


@pytest.mark.parametrize("file", ["site.conf", "groups.map", "cases.toml"])
@pytest.mark.parametrize(
    "change", [from_windows, spaced("\u00a0"), spaced("\udca0"), lambda text: text.replace("\n", "\u200b\n")]
)
def test_hidden_characters_change_nothing(run, file, change):
    clean, saved = run(file, CLEAN[file]), run(file, change(CLEAN[file]))
    assert (saved.status, saved.out) == (0, clean.out)
    assert file == "cases.toml" or "warning[pasted-characters]" in saved.err


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("change", [from_windows, zipped, BANNER.__add__, lambda text: text.rstrip()])
def test_ads_as_they_are_saved(run, format, change):
    assert run("jobs", change(printed(ads(JOBS), format))) == run()


def test_a_history_file_and_pretty_json(run):
    assert run("jobs", re.sub(r"\n\n|\n\Z", "\n*** Offset = 0 ClusterId = 1\n", JOBS)) == run()
    jobs = json.loads(printed(ads(JOBS), "json"))
    assert run("jobs", json.dumps(jobs, indent=4)) == run()
    assert run("jobs", "\n".join(json.dumps(job, indent=2, ensure_ascii=False) for job in jobs)) == run()


@pytest.mark.parametrize("file", ["site.conf", "jobs", "cases.toml", "job.sub"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (mailed, "in a mail"),
        (fenced, "Markdown"),
        (coloured, "colour codes"),
        ("[root@ce ~]# cat file\n".__add__, "shell prompt"),
        (quotes("\u201c", "\u201d"), "curly quote"),
        (quotes("\udc93", "\udc94"), "curly quote"),
        (lambda text: text.encode("utf-16", "replace"), "UTF-16"),
    ],
)
def test_damage_is_named(run, file, change, cause):
    result = run(file, change(CLEAN[file]))
    assert result.status == 2
    assert cause in result.err


@pytest.mark.parametrize(
    ("file", "text", "status", "cause"),
    [
        ("jobs", BANNER + "OWNER BATCH_NAME    SUBMITTED   DONE\nada   ID: 1  1/2 09:00  _\n", 2, "`-long`"),
        ("jobs", "-- Failed to fetch ads from: ce\nAUTHENTICATE:1003:Failed\n", 2, "has failed"),
        ("jobs", re.sub(r"= (\d)", r"= \1.0", JOBS), 2, "integers are written as reals"),
        ("jobs", re.sub(r"= (\d)", r'= "\1"', JOBS), 2, "integers are written as strings"),
        ("jobs", JOBS.replace('"', "&quot;"), 2, "web page"),
        ("jobs", JOBS.replace("=", "=3D"), 2, "a mail encodes"),
        ("jobs", '[{\u201cOwner\u201d: "ada"}]', 2, "curly quote"),
        ("site.conf", zipped(SITE), 2, "gzip"),
        ("site.conf", SITE.replace(" && ", "\n&& "), 2, "wrapped line"),
        ("site.conf", SITE.replace(' != ""', '\n== ""'), 2, "wrapped line"),
        ("site.conf", SITE.replace(" ", "\u00a0"), 0, "is part of the string"),
        ("job.sub", SUBMIT.replace("queue", "arguments = -a\n-b c\nqueue"), 2, "wrapped line"),
        ("groups.map", mailed(MAP), 0, "in a mail"),
        ("groups.map", quotes("\u201c", "\u201d")(MAP), 0, "curly quote"),
        ("groups.map", MAP.encode("utf-16"), 2, "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_other_causes(run, file, text, status, cause):
    result = run(file, text)
    assert result.status == status
    assert cause in result.err


def test_colour_codes_in_old_routes_are_named(shunter, write):
    old = write("old.conf", f"JOB_ROUTER_ENTRIES @=end\n[\n{coloured('name = 1;')}\n]\n@end\n")
    result = shunter("convert", old)
    assert (result.status, "colour codes" in result.err) == (2, True)


@pytest.mark.parametrize("kind", ["job", "slot"])
def test_check_does_not_pass_on_an_export_that_failed(run, shunter, write, kind):
    result = shunter("check", "site.conf", f"--{kind}s", write("empty", ""))
    assert (result.status, f"`--{kind}s` has no {kind}" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("text", "cause"), [('Name = "a"\n\nCpus = 1\n', "blank line"), ("ClusterId = 1\n", "none of a slot")]
)
def test_check_reads_slots_as_match_does(run, shunter, write, text, cause):
    result = shunter("check", "site.conf", "--slots", write("slots", text))
    assert (result.status, cause in result.err) == (2, True)


@pytest.mark.parametrize("format", FORMATS)
def test_bytes_that_are_not_utf8_pass_through_each_format(run, shunter, format):
    assert ads(shunter("route", "-c", "site.conf", "jobs", "--format", format).out) == ads(run().out)


def test_reports_show_bytes_that_are_not_utf8(run, shunter):
    Path("old.conf").write_text(SITE.replace("COPY Cmd Program", ""))
    assert "caf\udce9" in shunter("explain", "-c", "site.conf", "jobs", "--attr", "Program").out
    diff = shunter("diff", "--old", "old.conf", "--new", "site.conf", "jobs", "--all", "--html", "page.html")
    assert "caf\udce9" in diff.out
    assert "caf\\udce9 \u65e5\u672c" in Path("page.html").read_text(encoding="utf-8")
    assert shunter("check", "site.conf", "--jobs", "jobs").status == 0
    assert shunter("submit", "--state", "state", "job.sub").status == 0
    assert shunter("q", "--state", "state", "-af", "Title").out == "caf\udce9\n"


def test_a_job_that_is_routed_by_such_bytes_can_be_recorded(run, shunter):
    assert shunter("test", "-c", "site.conf", "--record", "jobs", "recorded.toml").status == 0
    assert "caf\\\\351" in Path("recorded.toml").read_text(encoding="utf-8")
    assert shunter("test", "-c", "site.conf", "recorded.toml").status == 0


def test_each_bad_line_of_a_long_file_is_shown(run):
    result = run("jobs", "".join(f'Padding = "{"x" * 7 * n}"\nBad{n} = = 1\n\n' for n in range(200)))
    assert re.findall(r"(\d+) \| Bad(\d+) = = 1\n", result.err) == [
        (str(3 * n + 2), str(n)) for n in range(200)
    ]


@pytest.mark.parametrize("blank", "\x1c\x1f\x85\u2028")
def test_a_line_that_only_python_takes_for_blank(run, blank):
    result = run("site.conf", SITE.replace("  COPY", f"{blank}\n  COPY"))
    assert result.status == 2
    assert "is not a transform keyword" in result.err


def test_such_a_character_beside_a_number(run):
    result = run("job.sub", 'executable = x\n+Item = "$(x)"\npriority = \x1e2\nqueue x in [\x1e1:] (a b)\n')
    assert [ad.text("JobPrio") for ad in ads(result.out)] == ["2"]
    for element in ("<i>\x1e2</i>", "<r>\x1e2</r>", "<r>\u0131nf</r>"):
        assert "does not hold a value of its type" in run("jobs", f'<c><a n="A">{element}</a></c>').err


def test_the_kelvin_sign_is_no_unit(run):
    result = run("job.sub", "executable = x\nrequest_disk = 1\u212a\nqueue\n")
    assert result.status == 2
    assert "\u212a" in result.err
