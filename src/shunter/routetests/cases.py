"""Read a site's route tests from TOML."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from shunter.classad.ad import Ad, AdView
from shunter.classad.formats.hints import likely_remedy
from shunter.classad.formats.lines import expression_pair, require_name, require_string
from shunter.classad.formats.stream import Source
from shunter.classad.syntax.nodes import ListNode, Literal, Node
from shunter.classad.syntax.parser import ParseError, parse
from shunter.config.files import read_source
from shunter.diagnostics import ShunterError, Span
from shunter.jobs import BARE_JOB, Job, JobReader, Report, forget_routing
from shunter.routing.router import Router
from shunter.text import closest

if TYPE_CHECKING:
    from shunter.prove.claims import Claim

MAX_JOBS_IN_A_CASE = 10_000

EXPECTATIONS = ("route", "attributes", "absent", "sbatch", "no_sbatch")
_CASE_KEYS = ("name", "job", "file", "text", *EXPECTATIONS)
_CLAIM_KEYS = ("name", "given", "then", "overflow")
_HEADER = r"^[ \t]*\[\[[ \t]*%s[ \t]*\]\]"


class Expectation(NamedTuple):
    """What a case expects of the routed job.

    `routes` is None if any will do, and empty if the job must not be routed. An attribute in `values` must
    evaluate to that constant; one in `expressions` must be that expression.
    """

    routes: list[str] | None
    values: Ad
    expressions: Ad
    absent: list[str]
    sbatch: list[str]
    no_sbatch: list[str]


class Case(NamedTuple):
    """One route test, from a `[[case]]` table in TOML. Every one of its `jobs` must meet the expectation.

    `rejections` say why the schedd refuses a job from a submit file, by its index.
    """

    name: str
    span: Span
    jobs: list[Ad]
    expectation: Expectation
    rejections: dict[int, str]


class NamedClaim(NamedTuple):
    """A property to prove of every possible job, from a `[[claim]]` table in a file of route tests."""

    name: str
    span: Span
    claim: Claim


class Suite(NamedTuple):
    """The contents of one file of tests."""

    cases: list[Case]
    claims: list[NamedClaim]


def read_suite(path: str, router: Router, report: Report = lambda finding: None) -> Suite:
    """Read a file of tests. Submit files go through the router's schedd; `report` gets their warnings."""
    return parse_suite(read_source(router.config.sources, path, []).text, path, router, report)


def parse_suite(text: str, file: str, router: Router, report: Report = lambda finding: None) -> Suite:
    """Parse the text of a file of tests. Raises ShunterError, with the line, at the first mistake."""
    top = _Table(_document(text, file), ("defaults", "case", "claim"), text, Span(file, 1))
    defaults, _ = top.attributes("defaults")
    cases = [
        _case(table, number, defaults, JobReader(router, report=report, as_arrivals=False))
        for number, table in enumerate(top.tables("case", _CASE_KEYS), 1)
    ]
    return Suite(cases, [_claim(table, router) for table in top.tables("claim", _CLAIM_KEYS)])


def _document(text: str, file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ShunterError("the file is nested too deeply", Span(file, 1)) from None
    except ValueError as error:
        problem, _, place = str(error).partition(" (at ")
        line, column = map(int, re.findall(r"\d+", place)[-2:] or (text.rstrip().count("\n") + 1, 1))
        help = likely_remedy(text.split("\n")[line - 1], column - 1)
        raise ShunterError(
            f"invalid TOML: {problem[:1].lower()}{problem[1:]}", Span(file, line, column, 1), help
        ) from None


def _places(text: str, file: str, kind: str) -> Iterator[tuple[str, Span]]:
    """The text of each table of one kind and where it starts, since tomllib keeps no positions."""
    line = 1
    for part in re.split(f"(?={_HEADER % '(?:case|claim)'})", text, flags=re.MULTILINE):
        if re.match(_HEADER % kind, part):
            yield part, Span(file, line)
        line += part.count("\n")


class _Table:
    """A TOML table with checked getters, whose errors point into `text`, which starts at `span`."""

    def __init__(self, items: dict[str, Any], known: tuple[str, ...], text: str, span: Span) -> None:
        self.items = items
        self.span = span
        self._text = text
        for key in items:
            if key not in known:
                meant = closest(key, known, 0.6)
                help = f"did you mean `{meant}`?" if meant else f"the keys here are {', '.join(known)}"
                raise self.error(key, f"unknown key `{key}`", help)

    def place_of(self, key: str) -> Span:
        found = re.search(
            rf"""(?:^|[{{,.\[])[ \t"']*({re.escape(key)})[ \t"']*[=.\]]""", self._text, re.MULTILINE
        )
        if found is None:
            return self.span
        before = self._text[: found.start(1)]
        return Span(
            self.span.file, self.span.line + before.count("\n"), len(before) - before.rfind("\n"), len(key)
        )

    def error(self, key: str, message: str, help: str = "") -> ShunterError:
        return ShunterError(message, self.place_of(key), help)

    def get(self, key: str, kind: type, wanted: str, default: Any) -> Any:
        if not isinstance(value := self.items.get(key, default), kind):
            raise self.error(key, f"`{key}` must be {wanted}")
        return value

    def tables(self, key: str, known: tuple[str, ...]) -> Iterator[_Table]:
        wanted = f"a list of `[[{key}]]` tables"
        tables, places = self.get(key, list, wanted, []), list(_places(self._text, self.span.file, key))
        if len(places) != len(tables):
            places = [(self._text, self.span)] * len(tables)
        for table, place in zip(tables, places, strict=True):
            if not isinstance(table, dict):
                raise self.error(key, f"`{key}` must be {wanted}")
            yield _Table(table, known, *place)

    def expression(self, key: str) -> Node:
        try:
            return parse(self.get(key, str, "an expression in a string", ""), old=True)
        except ParseError as error:
            raise self.error(
                key, f"`{key}`, at character {error.offset + 1}: {error.message}", error.help
            ) from None

    def strings(self, key: str, wanted: str = "a string or a list of strings") -> list[str]:
        value = self.items.get(key, [])
        values = value if isinstance(value, list) else [value]
        if (key in self.items and not values) or not all(
            isinstance(each, str) and each.strip() for each in values
        ):
            raise self.error(key, f"`{key}` must be {wanted}, and not empty")
        return values

    def attributes(self, key: str) -> tuple[Ad, list[str]]:
        """A table of attributes as an ad, and the keys of those given as `{ expr = "..." }`."""
        ad, expressions = Ad(), []
        for name, value in self.get(key, dict, "a table of attributes", {}).items():
            if name.lower() in ad:
                raise self.error(name, f"`{name}` is given twice")
            if key != "defaults" and name in EXPECTATIONS:
                help = f"write it above `[case.{key}]`, or capitalise it if an attribute is meant"
                raise self.error(name, f"`{name}` stands inside `{key}`, where it is an attribute", help)
            try:
                if isinstance(value, dict) and [*value] == ["expr"] and isinstance(value["expr"], str):
                    expressions.append(name.lower())
                    ad.set_line(*expression_pair(require_name(name), value["expr"], old=True))
                else:
                    ad.set_node(require_name(name), _constant(value))
            except ParseError as error:
                raise self.error(name, f"attribute `{name}`: {error.message}", error.help) from None
        return ad, expressions


def _constant(value: object) -> Node:
    if isinstance(value, list):
        return ListNode(map(_constant, value))
    if isinstance(value, str):
        return Literal(require_string(value))
    if isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**63):
        return Literal(value)
    raise ParseError('a value is a string, a 64-bit number, a boolean, a list or `{ expr = "..." }`')


def _case(table: _Table, number: int, defaults: Ad, reader: JobReader) -> Case:
    if not any(table.items.get(key, {}) != {} for key in EXPECTATIONS):
        raise ShunterError(
            "this case expects nothing", table.span, f"give it one of {', '.join(EXPECTATIONS)}"
        )
    own, _ = table.attributes("job")
    jobs, rejections = [], {}
    for index, job in enumerate(_given_jobs(table, reader)):
        if job.admission and reader.rules:
            # The case's attributes are there before the schedd's transforms run.
            admission = reader.rules.admit(defaults | _as_arrival(job.admission.submitted) | own)
            jobs.append(admission.ad)
            if admission.rejection:
                rejections[index] = f"the schedd rejects it: {admission.rejection.message}"
        elif job.ad is not None:
            jobs.append(defaults | _as_arrival(job.ad) | own)
    name = table.get("name", str, "a string", f"case {number}")
    return Case(name, table.span, jobs or [BARE_JOB | defaults | own], _expectation(table), rejections)


def _as_arrival(job: AdView) -> Ad:
    forget_routing(arrival := job.copy())
    return arrival


def _claim(table: _Table, router: Router) -> NamedClaim:
    from shunter.prove.claims import Claim

    if "then" not in table.items:
        raise ShunterError("this claim has no `then`", table.span, "write what every routed job must meet")
    given, then = table.expression("given") if "given" in table.items else None, table.expression("then")
    overflow = table.get("overflow", bool, "true or false", False)
    try:
        claim = Claim.checked(router, given, then, overflow)
    except ShunterError as error:
        raise ShunterError(error.message, table.span, error.help) from None
    return NamedClaim(table.get("name", str, "a string", str(claim)), table.span, claim)


def _expectation(table: _Table) -> Expectation:
    routes: list[str] | None = None
    if "route" in table.items:
        routes = (
            []
            if table.items["route"] is False
            else table.strings("route", "a name, a list of names or false")
        )
    attributes, keys = table.attributes("attributes")
    values, expressions = attributes.without(keys), attributes.only(keys)
    lists = [table.strings(key) for key in ("absent", "sbatch", "no_sbatch")]
    if routes == [] and (len(attributes) or any(lists)):
        raise table.error("route", "a job that is not routed has no attributes or directives to expect")
    if odd := [name for name in table.strings("absent") if re.search(r"[\s,*]", name)]:
        raise table.error("absent", f"`{odd[0]}` is not one name", 'write them as in `["Rank", "Nice"]`')
    for key in "sbatch", "no_sbatch":
        if odd := [line for line in table.strings(key) if not bare_directive(line).startswith("-")]:
            raise table.error(
                key, f"`{odd[0]}` is not an sbatch option", "write it as in `-p gpu` or `--mem=2000`"
            )
    return Expectation(routes, values, expressions, *lists)


def bare_directive(line: str) -> str:
    """Return a Slurm directive without its leading `#SBATCH`, and with single spaces between words."""
    return " ".join(line.strip().removeprefix("#SBATCH").split())


def _given_jobs(table: _Table, reader: JobReader) -> list[Job]:
    """The jobs in a case's `file` or `text`, either of which holds ads or a submit description."""
    if "file" in table.items and "text" in table.items:
        raise table.error("text", "a case has either `file` or `text`")
    if not (key := "file" if "file" in table.items else "text" if "text" in table.items else ""):
        return []
    given = table.get(key, str, "a string", "")
    try:
        if key == "file":
            source = Source.open(os.path.join(os.path.dirname(table.span.file) or os.curdir, given))
        else:
            source = Source(f"<text at {table.span}>", iter([given]))
        found = list(islice(reader.read(source), MAX_JOBS_IN_A_CASE + 1))
    except ShunterError as error:
        raise table.error(key, str(error), error.help) from None
    for job in found:
        if job.error and not job.admission:
            raise job.error if key == "file" else table.error(key, job.error.message, job.error.help)
    if not 0 < len(found) <= MAX_JOBS_IN_A_CASE:
        amount = f"more than {MAX_JOBS_IN_A_CASE:,} jobs" if found else "no job"
        raise table.error(key, f"`{key}` holds {amount}")
    return found
