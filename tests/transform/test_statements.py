import re
from pathlib import Path

import pytest

from shunter.transform.trace import Trace
from tests.transform.harness import job, own_lines, transform_router

CASES = [
    pytest.param(*(part.strip() for part in parts), id=title.strip())
    for case in Path(__file__).with_name("statements.txt").read_text().split("\n== ")[1:]
    for title, *parts in [re.split(r"(?m)^--$", case)]
]


@pytest.mark.parametrize(("given", "statements", "expected"), CASES)
def test_case(given, statements, expected):
    router = transform_router(statements)
    # Learnt, replayed and traced.
    for trace in (None, None, Trace()):
        assert own_lines(router.route(job(given), trace).ad) == expected.splitlines()


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("SET a= 3", "a = 3"),
        ("SET a, 3", "a = 3"),
        ("REQUIREMENTS true // always\nSET a 3", "a = 3"),
        ('REQUIREMENTS "c:\\" != Owner || Owner == "c:\\"\nSET a 3', None),
        ('REQUIREMENTS Owner != "c:\\"\nSET a 3', "a = 3"),
    ],
)
def test_text_that_breaks_htcondor(statements, expected):
    router = transform_router(statements)
    if expected is None:
        assert [finding.span.line for finding in router.findings] == [2]
    else:
        assert own_lines(router.refuse_if_broken().route(job()).ad) == [expected]


@pytest.mark.parametrize("n", [0, 2])
def test_an_expression_after_if_fails_whether_true_or_false(n):
    outcome = transform_router("if n > 1\nSET a 1\nendif").route(job(f"n = {n}"))
    assert outcome.reason == "transform failed at site.conf:2: `n > 1` is not a condition"


@pytest.mark.parametrize(
    ("statement", "column", "message"),
    [
        ("SET a (1 +", 10, "does not parse"),
        ("SET a 4 GB", 9, "does not parse"),
        ('SET a "$(x)" "y"', 14, "does not parse"),
        ("SET a $(x) +", 12, "does not parse"),
        ("SET a=1", 1, "needs two arguments"),
        ("SETT a 1", 1, "not a transform keyword"),
        ("DELETE", 1, "needs an argument"),
        ("COPY /(/ x", 7, "regular expression is invalid"),
        ("COPY /a/z x", 6, "malformed"),
        ("COPY a b c", 8, "not an attribute name"),
        ("endif", 1, "has no `if`"),
        ("if true", 1, "has no `endif`"),
        ("REQUIREMENTS $(x) > 1", 14, "does not parse"),
    ],
)
def test_a_statement_that_can_never_work_is_an_error(statement, column, message):
    (finding,) = transform_router(f"SET fine 1\n{statement}").findings
    assert (finding.severity, finding.span.line, finding.span.column) == ("error", 3, column)
    assert message in finding.message


@pytest.mark.parametrize("value", ["a $(operator) b", "$(open) 1)", "$(a_$(b))", "1 $(unit)", '"$(a)$(b)"'])
def test_a_value_that_macros_may_complete_is_no_error(value):
    assert transform_router(f"SET a {value}").findings == []


def test_include_reads_a_file_named_by_a_variable(tmp_path):
    (tmp_path / "more.txt").write_text("SET included $(n)\nif true\nerror : stop at $(n)\nendif\n")
    router = transform_router(f"n = 3\nname = more\ninclude : {tmp_path}/$(name).txt")
    assert router.route(job()).reason == f"transform failed at {tmp_path}/more.txt:3: stop at 3"


def test_a_file_that_includes_itself_fails_the_job(tmp_path):
    (path := tmp_path / "loop.txt").write_text(f"include : {path}\n")
    assert "nested over" in transform_router(f"include : {path}").route(job()).reason


@pytest.mark.parametrize("allowed", [False, True])
def test_a_command_runs_only_if_allowed(allowed):
    outcome = transform_router("include command : /bin/echo SET a 1", allow_commands=allowed).route(job())
    if allowed:
        assert own_lines(outcome.ad) == ["a = 1"]
    else:
        assert outcome.error.span.line == 2


def test_the_trace_has_each_statement_with_what_it_read_and_changed():
    trace = Trace()
    statements = "factor = 2\nif defined MY.n\n  EVALSET m n * \\\n $(factor)\nendif\nDELETE n"
    transform_router(statements).route(job("n = 3"), trace)
    _, assignment, branch, write, deletion = trace.events
    assert assignment.variable_changes == {"factor": "2"}
    assert (branch.held, branch.read) == (True, {"n": "n = 3"})
    assert (write.transform.name, write.subject.span.line, write.subject.span.column) == ("Tested", 4, 3)
    assert (write.variables_read, write.changes) == ({"factor": "2"}, {"m": (None, "m = 6")})
    assert deletion.changes == {"n": ("n = 3", None)}
    assert trace.attempts == [("Only", True)]


def test_use_fails_the_job_as_in_htcondor():
    assert "`use` does not work" in transform_router("use ROLE : Submit").route(job()).reason


def test_a_failed_condition_is_shown_as_written_too():
    reason = transform_router("EVALMACRO v n > 1\nif $(v)\nendif").route(job()).reason
    assert reason.endswith("`undefined` is not a condition (it comes from `$(v)`)")
