"""Each row of docs/limits.md, through the command line, with little memory and processor time to spend."""

import gzip
import json
import resource
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.conftest import Result
from tests.transform.harness import BASICS

ROOT = Path(__file__).parents[1]
MI = 1 << 20
SITE = 'JOB_ROUTER_ROUTE_NAMES = A\nJOB_ROUTER_ROUTE_A @=end\nGridResource = "batch slurm"\n{}\n@end\n'
PLAIN = {
    "site.conf": SITE.format(""),
    "jobs": BASICS,
    "rules": "SET X 1\n",
    "slots": (ROOT / "examples/match/slots.ads").read_text(),
}
ROUTE = "route -c site.conf jobs"
SUBMIT = "executable = /bin/true\n{}\n"


@pytest.fixture
def run(tmp_path):
    def run(command, files=(), *, megabytes=512, stdin=subprocess.DEVNULL, setting=""):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (megabytes * MI,) * 2)
            resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

        for name, content in (PLAIN | dict(files)).items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        program = f"{setting}\nfrom shunter.cli.main import main\nraise SystemExit(main())"
        done = subprocess.run(
            [sys.executable, "-c", program, *command.split()],
            cwd=tmp_path,
            stdin=stdin,
            preexec_fn=cap,
            capture_output=True,
            text=True,
            errors="replace",
        )
        assert "Traceback" not in done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    return run


def job(text):
    return {"jobs": f"{BASICS}{text}\n"}


def strings(size):
    """Attributes of this size in all."""
    return "".join(f'A{n} = "{"x" * (size // 8)}"\n' for n in range(8))


def evaluated(expression, attributes=""):
    return {"site.conf": SITE.format(f"EVALSET X {expression}"), **job(attributes)}


def site(text):
    return {"site.conf": f"{text}\nJOB_ROUTER_NAME = ce$(V)\n{SITE.format('')}"}


def chain(template, count):
    return "".join(template.format(this=n, next=n + 1) for n in range(count))


def includes(depth):
    return {f"i{n}": f"include : i{n + 1}\n" for n in range(1, depth)} | {f"i{depth}": "V = 1\n"}


def submitted(text):
    return {"job.sub": SUBMIT.format(text)}


class Limit(NamedTuple):
    """`files(within)` must work, and `files(past)` must be refused with `message`."""

    files: object
    within: int
    past: int
    message: str
    status: int = 2
    command: str = ROUTE


def building(statement, count, size):
    """Statements that each add an attribute of this size."""
    return f"b = {'x' * size}\n" + chain(statement + "\n", count)


LIMITS = {
    "One attribute": Limit(lambda n: job(f'A = "{"x" * (n - 6)}"'), MI, MI + 1, "limit of 1,048,576 char"),
    "One ad": Limit(lambda n: job(strings(n)), 3 * MI, 4 * MI, "limit of 4,194,304 characters"),
    "Attributes in an ad": Limit(
        lambda n: job(chain("A{this} = 1\n", n - 5)), 10_000, 50_001, "limit of 50,000 attributes"
    ),
    "Lines of a long-form ad, comments included": Limit(
        lambda n: job("#\n" * (n - 5)), 90_000, 100_001, "limit of 100,000 lines"
    ),
    "Tokens in an expression": Limit(
        lambda n: job("A = a" + "+a" * (n // 2)), 10_001, 100_001, "more than 100000 tokens"
    ),
    "Nesting of brackets, calls and prefix operators": Limit(
        lambda n: job(f"A = {'f(' * n}{')' * n}"), 190, 202, "nested more than 200 deep"
    ),
    "Remappings of one output file": Limit(
        lambda n: job(f'Out = "0"\nTransferOutputRemaps = "{chain("{this}={next};", n)}"'),
        128,
        129,
        "over 128 times",
        status=1,
    ),
    "Text in which no ad ends": Limit(
        lambda n: {"jobs": "\n" * n + BASICS}, MI, 17 * MI, "limit of 16,777,216 characters"
    ),
    "Attributes being evaluated within one another": Limit(
        lambda n: evaluated("A0", chain("A{this} = A{next}\n", n)), 150, 201, "the limit is 200", status=0
    ),
    "Steps: about one for each operator, list member or 64 characters": Limit(
        lambda n: evaluated(
            chain("A{this} + ", n // 1000) + "0", chain(f"A{{this}} = b{'+b' * 1000}\n", n // 1000) + "b = 1"
        ),
        20_000,
        110_000,
        "more than 100000 steps",
        status=0,
    ),
    "A string that it makes": Limit(
        lambda n: evaluated("size(strcat(A, A))", f'A = "{"x" * (n // 2)}"'),
        MI,
        MI + 2,
        "more than 1048576 characters",
        status=0,
    ),
    "Work of one search, by PCRE2's count": Limit(
        lambda n: evaluated('regexp("^(a|aa)+$", A)', f'A = "{"a" * n}!"'),
        15,
        40,
        "too long to match",
        status=0,
    ),
    "A regular expression": Limit(
        lambda n: {"site.conf": SITE.format(f"DELETE /a(?#{'x' * (n - 5)})/")},
        1 << 16,
        (1 << 16) + 1,
        "longer than 65536 bytes",
    ),
    "A file": Limit(
        lambda n: site(f"#{'x' * 1022}\n" * (n // 1024)), 4 * MI, 32 * MI, "over 33,554,432 characters"
    ),
    "A line, with its continuations": Limit(
        lambda n: site("W = " + f"{'x' * 1024}\\\n" * (n // 1024) + "x"), MI // 2, MI, "over 1,048,576 char"
    ),
    "Includes within one another": Limit(
        lambda n: site("include : i1") | includes(n), 19, 20, "nested 20 deep"
    ),
    "Includes within one another (transform)": Limit(
        lambda n: {"site.conf": SITE.format("include : i1")} | includes(n), 20, 21, "over 20 deep"
    ),
    "Includes within one another (submit)": Limit(
        lambda n: submitted("include : i1\n+V = $(V)\nqueue") | includes(n),
        20,
        21,
        "over 20 deep",
        command="submit --dry-run job.sub",
    ),
    "Includes in all": Limit(
        lambda n: site("include : i1\n" * n) | includes(1), 100, 10_001, "more than 10,000 files"
    ),
    "`if` within `if`": Limit(lambda n: site("if true\n" * n + "endif\n" * n), 63, 64, "over 63 deep"),
    "An expanded value": Limit(
        lambda n: site(f"W = {'x' * (n // 8)}\nV = {'$(W)' * 8}"), MI // 2, 4 * MI + 8, "past 4,194,304 char"
    ),
    "Macros within one another": Limit(
        lambda n: site("V = $(V0)\n" + chain("V{this} = $(V{next})\n", n)), 90, 101, "more than 100 deep"
    ),
    "Steps to expand one value": Limit(
        lambda n: site("V = " + "$(W)" * n), 10_000, 100_001, "more than 100,000 steps"
    ),
    "Turns of a `TRANSFORM` loop": Limit(
        lambda n: {"rules": f"SET X 1\nTRANSFORM {n} x in (a)\n"},
        100,
        1_000_001,
        "over 1,000,000 turns",
        command="transform-ads -rules rules jobs",
    ),
    "The count on a `queue` line": Limit(
        lambda n: submitted(f"queue {n}"), 100, 2**31 - 1, "2,147,483,646", command="submit --dry-run job.sub"
    ),
    "A line in a file of items": Limit(
        lambda n: submitted('+A = "$(Item)"\nqueue from items') | {"items": "x" * n},
        MI // 2,
        MI + 1,
        "1,048,576 characters",
        command="submit --dry-run job.sub",
    ),
    "Jobs in one `submit` to the embedded queue": Limit(
        lambda n: submitted(f"queue {n}"),
        100,
        100_001,
        "100,000 jobs",
        command="submit --state state job.sub",
    ),
    "Jobs in one case of a route test": Limit(
        lambda n: submitted(f"queue {n}") | {"t.toml": '[[case]]\nfile = "job.sub"\nroute = "A"\n'},
        100,
        10_001,
        "more than 10,000 jobs",
        command="test -c site.conf t.toml",
    ),
}
TESTED_APART = {
    "A command that a configuration names",
    "Groups (attribute, old route, new route) that `diff` lists",
}


def test_every_documented_limit_is_tested():
    rows = (ROOT / "docs/limits.md").read_text().split("\n")
    documented = {row.split(" | ")[0].removeprefix("| ") for row in rows if row.startswith("| ")}
    assert documented - {"What"} - TESTED_APART - LIMITS.keys() == set()


@pytest.mark.parametrize("name", LIMITS)
def test_input_works_within_a_limit_and_is_refused_past_it(run, name):
    limit = LIMITS[name]
    within = run(limit.command, limit.files(limit.within))
    assert (within.status, within.err.partition("note: ")[0]) == (0, "")
    assert within.out
    past = run(limit.command, limit.files(limit.past))
    assert limit.message in past.err
    assert past.status == limit.status


def test_a_command_is_given_up_on(run):
    command = f"{ROUTE} --allow-commands"
    assert 'RoutedBy = "ce7"' in run(command, site("include command : echo V = 7")).out
    # The same code, with less patience.
    setting = "from shunter import sources\nsources.MAX_COMMAND_SECONDS /= 600"
    late = run(command, site("include command : sleep 100"), setting=setting)
    assert late.status == 2
    assert "timed out after" in late.err


@pytest.mark.parametrize(("changes", "unlisted"), [(100, 0), (5001, 1)])
def test_diff_counts_what_it_does_not_list(run, changes, unlisted):
    files = job(chain("Old{this} = 1\n", changes)) | {"new.conf": SITE.format("DELETE /^Old/")}
    result = run("diff --old site.conf --new new.conf jobs --format json", files)
    assert (result.status, json.loads(result.out)["unlisted"]) == (1, unlisted)


READERS = [
    "route -c site.conf {}",
    "route -c {} jobs",
    "route -c map.conf jobs",
    "explain -c site.conf {}",
    "check {}",
    "check site.conf --jobs {}",
    "check site.conf --slots {}",
    "diff --old site.conf --new site.conf {}",
    "test -c site.conf {}",
    "test -c site.conf --record {}",
    "convert {}",
    "match {} --slots slots",
    "match jobs --slots {}",
    "submit --dry-run {}",
    "submit --state state {}",
    "eval --ad {} 1",
    "transform-ads -rules {} jobs",
    "transform-ads -rules rules {}",
    "job-router-info -match-jobs -jobads {}",
    "config-val -root-config {} V",
]


@pytest.fixture(scope="module")
def bomb():
    """Unpacks to a line of 4 GiB."""
    return gzip.compress(b"a" * 16 * MI) * 256


@pytest.mark.parametrize("file", ["/dev/zero", "/dev/stdin", "bomb.gz"])
@pytest.mark.parametrize("command", READERS)
def test_endless_input_is_refused(run, bomb, command, file, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "site.conf")
    maps = f"JOB_ROUTER_CLASSAD_USER_MAP_NAMES = M\nCLASSAD_USER_MAPFILE_M = {file}"
    files = {"bomb.gz": bomb * (file == "bomb.gz"), "map.conf": site(maps)["site.conf"]}
    with open("/dev/zero") as zero, subprocess.Popen(["tr", "\\0", "a"], stdin=zero, stdout=-1) as line:
        result = run(command.format(file), files, stdin=line.stdout)
    assert result.status in (1, 2)
    causes = ("than the limit of", "characters long", "is a binary file", "is a gzip file")
    assert any(cause in result.out + result.err for cause in causes)


@pytest.mark.parametrize(
    ("opening", "piece", "closing"),
    [("", "a=1\n", "\n"), ("[", "ab;", "]"), ("<c>", "ab</a>", "</c>")],
    ids=["long", "new", "xml"],
)
def test_an_ad_of_countless_tiny_attributes_takes_little_memory(run, opening, piece, closing):
    result = run(ROUTE, {"jobs": opening + piece * (3 * MI // len(piece)) + closing}, megabytes=100)
    assert "the ad has more than the limit of" in result.err


def test_a_statement_of_countless_macros_is_checked_in_one_pass(run):
    assert "X = 1\n" in run(ROUTE, {"site.conf": SITE.format("SET X 1" + "$(Absent)" * 90_000)}).out


@pytest.mark.parametrize(
    ("count", "size", "limit"),
    [(6, 900_000, "4,194,304"), (2000, 900_000, "4,194,304"), (50_001, 1, "50,000")],
)
def test_the_limits_hold_for_an_ad_that_is_built(run, count, size, limit):
    statements = building('SET A{this} "$(b)"', count, size)
    submit = submitted(building('+A{this} = "$(b)"', count, size) + "queue")
    for result in (
        run("submit --dry-run job.sub", submit),
        run(ROUTE, {"site.conf": SITE.format(statements)}),
        run("transform-ads -rules rules jobs", {"rules": statements}),
    ):
        assert result.status and f"limit of {limit}" in result.err


def test_copying_cannot_double_an_ad_without_end(run):
    result = run(ROUTE, {"site.conf": SITE.format(chain("COPY /(.+)/ \\1_{this}\n", 40))})
    assert result.status and "than the limit of" in result.err
