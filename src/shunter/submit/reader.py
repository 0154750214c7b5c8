"""Read a submit file, and make its jobs one at a time."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.classad.formats.hints import statement_help
from shunter.classad.size import AdTooLargeError, check_size
from shunter.config.conditions import Branches
from shunter.config.errors import OWN_LINE, ConfigError, excerpt
from shunter.config.files import clean_source, read_include
from shunter.config.iteration import Iteration
from shunter.config.limits import MAX_INCLUDE_DEPTH, MAX_INCLUDES
from shunter.config.macros import expand
from shunter.config.syntax import CONDITIONALS, Line, is_macro_name, scan
from shunter.config.table import Config
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Span, warning
from shunter.release import Change
from shunter.submit.arguments import NO_ARGUMENTS, SubmitArguments
from shunter.submit.builder import JobBuilder
from shunter.submit.commands.requirements import APPENDED
from shunter.submit.host import Submitter
from shunter.submit.step_context import StepContext, SubmitError
from shunter.submit.variables import SPENT, Variables

# All that precedes a `# ` that starts a word outside quotes.
_BEFORE_COMMENT = r"""(?:[^"'#]++|"[^"]*+"|'[^']*+'|(?<=\S)#)*+(?=#\s)"""
SECOND_QUEUE = "second-queue"
_MOST_COMMENTS = 50
_ONE_QUEUE = "SUBMIT_PREVENT_MULTI_QUEUE"
_MOST_HINTS = 50
_COMMAND_LINE = "<command line>"


class SubmittedJob(NamedTuple):
    """A job made from a submit file.

    `span` is its `queue` line. `appended` are the clauses that submit added to `Requirements`.
    """

    ad: Ad
    span: Span
    appended: tuple[str, ...]


def read_submit(
    text: str,
    file: str,
    *,
    complete: bool = False,
    report: Callable[[Finding], object] = lambda finding: None,
    submitter: Submitter | None = None,
    next_cluster: Callable[[], int] | None = None,
    config: Config | None = None,
    is_for_ce: bool = False,
    arguments: SubmitArguments = NO_ARGUMENTS,
) -> Iterator[SubmittedJob]:
    """Parse a submit file's `text`, and yield the jobs that `condor_submit -dry-run` would make.

    A ShunterError may be raised after some jobs have been yielded. Warnings go to `report`, some only after
    the last job. With `complete`, ads also have what a schedd adds: `Owner`, `User` and `GlobalJobId`.
    `next_cluster` numbers the clusters, from 1 by default.

    `config` supplies the submit host's settings, such as JOB_DEFAULT_REQUESTMEMORY. With `is_for_ce` it is a
    CE's configuration, so jobs sent from elsewhere (`grid_resource = condor ...`) get HTCondor's defaults.
    """
    submitter = submitter or Submitter.here()
    config = config.seen_by("SUBMIT") if config else Config("SUBMIT")
    job = StepContext(Variables(file, submitter, config.release), submitter, config, report)
    job.is_for_ce = is_for_ce
    return _Reader(file, job, complete, arguments, next_cluster or count(1).__next__).read(text)


class _Reader:
    """Interprets one submit file, line by line."""

    def __init__(
        self,
        file: str,
        job: StepContext,
        complete: bool,
        arguments: SubmitArguments,
        next_cluster: Callable[[], int],
    ) -> None:
        self._file = file
        self._report = job.report
        self._next_cluster = next_cluster
        self._variables = job.variables
        self._job = job
        self._builder = JobBuilder(job, complete)
        self._arguments = arguments
        self._takes_one_queue = job.config.boolean(_ONE_QUEUE, job.release.has(Change.ONE_QUEUE_LINE))
        # A file that the release would refuse is read as the releases that took it did.
        self._has_one_cluster = job.release.has(Change.ONE_CLUSTER) and not self._takes_one_queue
        self._unchecked: dict[str, None] = {}
        self._hinted: set[tuple[str, str]] = set()
        self._executable: str | None = None
        self._cluster = self._proc = self._includes = self._comments = 0
        self._in_items = False
        self._defined_in_time = 0
        self._after_last_queue: Line | None = None

    def read(self, text: str) -> Iterator[SubmittedJob]:
        findings: list[Finding] = []
        source = clean_source(text, self._file, findings)
        self._report_all(findings)
        self._assign_all(self._arguments.assignments)
        yield from self._jobs(source, 0)
        if (queue := self._arguments.queue) is not None:
            lines = scan(SourceText.of(f"queue {queue}", _COMMAND_LINE), statements=True)
            yield from self._queue(next(lines), lines)
        if self._variables.queue_span is None:
            last = source.span(len(source.text.rstrip()))._replace(column=1, length=0)
            raise SubmitError("the file has no `queue` line", last, "end it with `queue`, or give `-queue 1`")
        if late := self._after_last_queue:
            message = "this line follows the last `queue`, so it has no effect"
            self._report(warning("no-effect", message, late.text.span(), "move it up"))
        self._report_unused()

    def _assign_all(self, texts: tuple[str, ...]) -> None:
        for line in scan(
            SourceText.of("\n".join(texts), _COMMAND_LINE), statements=True, release=self._job.release
        ):
            if line.kind != "assignment":
                raise SubmitError(f"{excerpt(line.text.text)} is not `command = value`", line.text.span())
            self._assign(line)

    def _report_second_part(self, line: Line) -> None:
        """Only `queue` lines count: other lines that follow the last one are reported as having no effect."""
        if line.kind == "other":
            self._takes_one_queue = False
            message = f"`condor_submit` {self._job.release} refuses a file with a second `queue` line"
            help = f"use one `queue ... from` line, or set `{_ONE_QUEUE} = false` on the submit host"
            self._report(warning(SECOND_QUEUE, message, line.text.span(), help))

    def _report_hints(self, ad: Ad) -> None:
        """Warn of likely mistakes in the values that were assigned since the last time."""
        from shunter.submit.value_hints import value_hints

        names, self._unchecked = self._unchecked, {}
        for name in filter(self._variables.used.__contains__, names):
            for message, help in value_hints(name, self._variables.expanded((name,)), ad):
                self._hint("odd-value", name, message, help)
        self._variables.undefined.clear()

    def _report_undefined(self) -> None:
        variables = self._variables
        for name, user in variables.undefined.items():
            help = f"set it, give `{name}=...` on the command line, or write `$({name}:)` if it may be empty"
            self._hint("unset-variable", user, f"`$({name})` is not set, so it is empty", help)
        variables.undefined.clear()

    def _hint(self, rule: str, name: str, message: str, help: str) -> None:
        if (name, message) not in self._hinted and len(self._hinted) < _MOST_HINTS:
            self._hinted.add((name, message))
            self._report(warning(rule, message, self._variables.span(name), help))

    def _report_all(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self._report(finding)

    def _report_unused(self) -> None:
        if not self._variables.used.issuperset(self._variables):
            from shunter.submit.unused import unused_lines

            self._report_all(unused_lines(self._variables, islice(self._variables, self._defined_in_time)))

    def _jobs(self, source: SourceText, depth: int) -> Iterator[SubmittedJob]:
        branches = Branches()
        lines = scan(
            source,
            statements=True,
            release=self._job.release,
            active=lambda: branches.active and not self._in_items,
        )
        for line in lines:
            if self._takes_one_queue and self._variables.queue_span and not depth:
                self._report_second_part(line)
            try:
                if line.kind in CONDITIONALS:
                    branches.follow(line, self._variables)
                elif not branches.active:
                    continue
                elif line.kind in ("assignment", "block"):
                    self._assign(line)
                elif line.kind == "include":
                    if included := self._included(line, depth):
                        yield from self._jobs(included, depth + 1)
                elif line.kind == "other":
                    if self._arguments.queue is not None and line.name.text.lower() == "queue":
                        raise SubmitError(
                            "`-queue` is given, and the file has a `queue` line too", line.text.span()
                        )
                    yield from self._queue(line, lines)
                else:
                    self._directive(line)
            except ConfigError as error:
                error.span = error.span or line.text.span()
                raise
        branches.close()

    def _assign(self, line: Line) -> None:
        name, value = expand(line.name.text, self._variables), line.value.text
        if name.startswith(("+", "-")):
            name, value = f"MY.{name[1:]}", value if name[0] == "+" else ""
        if not is_macro_name(name):
            raise SubmitError(f"{excerpt(line.name.text)} is not a valid name", line.name.span())
        if (
            "#" in value
            and line.kind == "assignment"
            and name.lower() != "shell"
            and self._comments < _MOST_COMMENTS
        ):
            self._report_comment(line)
        if line.separator is not None:
            value = line.assigned(name, self._variables).text
        self._variables.define(name, value, line.text)
        self._unchecked[name.lower()] = None
        self._after_last_queue = self._after_last_queue or line

    def _report_comment(self, line: Line) -> None:
        if comment := re.match(_BEFORE_COMMENT, line.value.text):
            self._comments += 1
            message = f"this is no comment to HTCondor, but part of {excerpt(line.name.text)}"
            self._report(warning("odd-value", message, line.value.span(comment.end()), OWN_LINE))

    def _included(self, line: Line, depth: int) -> SourceText | None:
        self._includes += 1
        if depth >= MAX_INCLUDE_DEPTH or self._includes > MAX_INCLUDES:
            message = f"includes are nested over {MAX_INCLUDE_DEPTH} deep, or number over {MAX_INCLUDES:,}"
            raise SubmitError(message, line.text.span(), "does a file include itself?")
        findings: list[Finding] = []
        try:
            source = read_include(self._job.config.sources, line, self._variables, findings)
        except ConfigError as error:
            if error.rule == "command-not-allowed":
                error.help = (
                    "Shunter never runs one for a submit file: save its output, and include that file"
                )
            raise
        self._report_all(findings)
        return source

    def _directive(self, line: Line) -> None:
        span, text = line.text.span(), expand(line.value.text, self._variables)
        if line.kind == "error":
            raise SubmitError(text or "the file stops itself here", span)
        if line.kind == "warning":
            self._report(warning("own-warning", text, span))
        elif line.name.text.lower() != "strict":
            help = "templates belong to a submit host's configuration; copy the template's lines here"
            raise SubmitError(f"Shunter does not support {excerpt(line.text.text)}", span, help)

    def _queue(self, line: Line, following: Iterator[Line]) -> Iterator[SubmittedJob]:
        variables, span = self._variables, line.text.span()
        if line.name.text.lower() not in ("queue", "iterate") or line.value.text.startswith("="):
            help = "a line is `command = value`, `+Attribute = expression` or `queue ...`"
            text = line.text.text
            raise SubmitError(f"cannot understand {excerpt(text)}", span, statement_help(text, help))
        if self._arguments.appended:
            self._assign_all(self._arguments.appended)
        variables.queue_span, self._after_last_queue = span, None
        self._in_items = True
        items = (item.text.text for item in following)
        # A name that an `if` tests may well be missing.
        variables.undefined.clear()
        loop = expand(line.value.text, variables)
        self._report_undefined()
        iteration = Iteration(loop, items, span, self._job.submitter.folder, self._report)
        self._in_items = False
        bound: dict[str, str] | None = None
        for row, step, values in iteration:
            if bound is None:
                self._choose_cluster()
                for name in iteration.variables:
                    variables.define(name, "", line.text)
            if values is not bound:
                variables.bind(bound := values)
                variables.set_built_in("row", row)
            variables.set_built_in("step", step)
            variables.set_built_in("process", self._proc)
            try:
                check_size(ad := self._builder.build(self._cluster, self._proc))
            except AdTooLargeError as error:
                raise SubmitError(error.message, span) from None
            finally:
                # An empty variable may be the cause of an error, too.
                self._report_undefined()
            if self._unchecked:
                self._report_hints(ad)
            self._proc += 1
            yield SubmittedJob(ad, span, self._job.notes[APPENDED])
        if bound is None:
            help = "patterns are relative to the working directory" if iteration.keyword == "matching" else ""
            self._report(warning("no-jobs", "this line queues no job", span, help))
        else:
            variables.bind(dict.fromkeys(bound, SPENT))
            self._defined_in_time = len(variables)
        while variables.used_when_spent:
            name = variables.written(variables.used_when_spent.pop())
            message = f"`{name}` belongs to an earlier `queue` line, and is `{SPENT}` in these jobs"
            self._report(warning("spent-variable", message, span, "give it a value here"))

    def _choose_cluster(self) -> None:
        """In older releases, a cluster ends where the file names another executable."""
        executable = self._variables.lookup(self._job.spelling("executable")) or ""
        if self._has_one_cluster:
            executable = ""
        if executable != self._executable:
            self._executable, self._cluster, self._proc = executable, self._next_cluster(), 0
            self._variables.set_built_in("cluster", self._cluster)
