"""What a schedd does with a job as it is submitted: JOB_TRANSFORM_*, and then SUBMIT_REQUIREMENT_*."""

import re
import time
from collections.abc import Callable, Container, Iterator
from copy import copy
from typing import NamedTuple

from shunter.classad.ad import Ad, AdView, line_name, line_text
from shunter.classad.eval.context import Context
from shunter.classad.syntax.nodes import references
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import UNDEFINED, Value, is_true
from shunter.config.errors import UnknownValueError, raise_if_unknown
from shunter.config.table import Config
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, ShunterError, Span, warning
from shunter.release import Change
from shunter.routing.maps import context_for
from shunter.routing.table import lost_conditions, undefined_name
from shunter.transform.condition import Condition
from shunter.transform.parser import parse_transform
from shunter.transform.replay import Program
from shunter.transform.run import Run, Skipped, TransformError
from shunter.transform.statements import Directive, Move, Transform, walk
from shunter.transform.trace import Trace
from shunter.transform.validation import syntax_finding

TRANSFORM_PREFIX, TRANSFORM_NAMES = "JOB_TRANSFORM_", "JOB_TRANSFORM_NAMES"
REQUIREMENT_PREFIX, REQUIREMENT_NAMES = "SUBMIT_REQUIREMENT_", "SUBMIT_REQUIREMENT_NAMES"

# A requirement is evaluated in the schedd's ad, against the job. These are its other names for the two.
SCHEDD_AD = Ad({"job": "JOB = TARGET", "schedd": "SCHEDD = MY"})
# How the names of a running schedd's counters start. A requirement that needs one cannot be judged here.
_SCHEDD_STATE = r"(?i)total(?!submit)|recent|numusers|numowners|maxjobs|monitorself|daemon"


class SubmitRequirement(NamedTuple):
    """A `condition` that the schedd asks of every new job.

    `reason` gives the message for a job that fails it. With `is_warning`, such a job is still accepted, and
    the message is only a warning.
    """

    name: str
    condition: Condition
    reason: Condition | None
    is_warning: bool


class Rejection(NamedTuple):
    """The reason why the schedd refuses a job.

    For an unmet submit requirement, `requirement` and `value` are that requirement and what it evaluated to.
    For a failed job transform, `requirement` is None.
    """

    message: str
    span: Span | None
    requirement: SubmitRequirement | None = None
    value: Value = False


class Admission(NamedTuple):
    """The result of submitting a job to the schedd's transforms and submit requirements.

    `submitted` is the job before the transforms, and `ad` after them. It is queued unless `rejection` is set.
    `warnings` are the unmet requirements that only warn, or that cannot be judged without a running schedd.
    """

    submitted: AdView
    ad: Ad
    rejection: Rejection | None = None
    warnings: tuple[Rejection, ...] = ()
    skipped: tuple[Skipped, ...] = ()

    def findings(self, label: str) -> Iterator[Finding]:
        """Yield a warning for each of `warnings` and each skipped transform statement.

        `label` is the job's id.
        """
        for span, message in (*((each.span, each.message) for each in self.warnings), *self.skipped):
            yield warning("", message, span, notes=(f"first seen for job {label}",))


class ScheddEdit(NamedTuple):
    """A change to one attribute, made by a `statement` of one of the schedd's job transforms.

    `old` and `new` are the expression's text before and after, or None if the attribute is absent.
    """

    attribute: str
    old: str | None
    new: str | None
    span: Span
    transform: str
    statement: str


class RejectedError(ShunterError):
    """The schedd would not accept a job."""

    def __init__(self, rejection: Rejection, label: str) -> None:
        super().__init__(f"the schedd rejects job {label}: {rejection.message}", rejection.span)


class ScheddRules:
    """The job transforms and submit requirements of a configuration, as its schedd would load them.

    `config` has the settings as the schedd reads them, and `context` evaluates expressions with its `userMap`
    tables. `transforms` run in order. `dropped` are those that the schedd cannot load, and `findings` say
    why.
    """

    def __init__(self, config: Config, clock: Callable[[], float] = time.time) -> None:
        self.config = config.seen_by("SCHEDD")
        self.findings: list[Finding] = []
        self.context = Context(clock=clock, release=config.release)
        self.transforms: list[Transform] = []
        self.dropped: list[Transform] = []
        self.requirements: list[SubmitRequirement] = []
        self._unknown: UnknownValueError | None = None
        try:
            self.context = context_for(self.config, self.findings, clock)
            self.transforms = list(self._load_transforms())
            self.requirements = list(self._load_requirements())
        except UnknownValueError as error:
            # This matters only once a job is submitted.
            self._unknown = error
            self.findings.append(error.finding()._replace(severity="note"))
        for transform in self.transforms:
            self.findings += lost_conditions("transform", transform, self.transforms)
        self._program = Program(self.transforms)
        # An older schedd keeps the source of a RENAME. Only a trace tells which those are, and it is slow.
        self._keeps_renamed = not config.release.has(Change.SCHEDD_SEES_RENAME) and any(
            _is_rename(statement) or (isinstance(statement, Directive) and statement.line.kind == "include")
            for each in self.transforms
            for statement in walk(each.statements)
        )

    def admit(self, job: AdView, trace: Trace | None = None) -> Admission:
        """Simulate submission: run the job transforms on a copy, then test the submit requirements.

        A refusal is returned in the result's `rejection`. Raises UnknownValueError if the rules depend on an
        HTCondor default or template that is missing here.
        """
        if self._unknown:
            raise self._unknown
        if self._keeps_renamed and not trace:
            trace = Trace()
        run = Run(job.copy(), self.config, self.context, trace)
        try:
            self._program.run(run)
        except TransformError as error:
            raise_if_unknown(error)
            return Admission(job, run.ad, Rejection(f"a job transform fails: {error.message}", error.span))
        # A schedd cannot delete an attribute of a new job, and makes it undefined instead.
        for key in (removed := job.keys() - run.ad.keys()):
            run.ad.set(job.spelling(key), UNDEFINED)
        verdict = self.judge(run.ad)
        if self._keeps_renamed and trace:
            run.ad.apply(dict(job.only(removed - _stored_changes(trace)).pairs()))
        return Admission(job, run.ad, *verdict, tuple(run.skipped))

    def edits(self, job: AdView) -> list[ScheddEdit]:
        """Each change that the transforms make to a submitted job, in order."""
        queued = self.admit(job, trace := Trace()).ad
        return [
            ScheddEdit(
                line_name(new or old or ""),
                old and line_text(old),
                new and line_text(new),
                event.subject.span,
                event.transform.name,
                event.subject.source.text,
            )
            for event in trace.events
            for key, (old, new) in event.changes.items()
            # An older schedd keeps the source of a RENAME.
            if event.subject and event.transform and old != new and (new or queued.line(key) != old)
        ]

    def only(self, names: Container[str]) -> "ScheddRules":
        """Copy these rules, keeping only the job transforms whose lower-case names are given."""
        rules = copy(self)
        rules.transforms = [each for each in self.transforms if each.name.lower() in names]
        rules._program = Program(rules.transforms)
        return rules

    def judge(self, job: AdView) -> tuple[Rejection | None, tuple[Rejection, ...]]:
        """Test the submit requirements on a transformed job, in order.

        Returns the first rejection, or None if the job is accepted, and the warnings given up to that point.
        """
        warnings: list[Rejection] = []
        for requirement in self.requirements:
            name, condition = requirement.name, requirement.condition
            if is_true(value := condition.value(SCHEDD_AD, self.context, job)):
                continue
            is_false = isinstance(value, int | float)
            is_unknown = not is_false and _needs_running_schedd(condition, job)
            if is_false:
                message = f"submit requirement {name} is not met{self._reason(requirement, job)}"
            elif is_unknown:
                message = f"submit requirement {name} depends on the running schedd, and is not tested"
            else:
                message = f"submit requirement {name} is {format_value(value)}, and not true or false"
            rejection = Rejection(message, condition.span, requirement, value)
            if not (is_unknown or (is_false and requirement.is_warning)):
                return rejection, tuple(warnings)
            warnings.append(rejection)
        return None, tuple(warnings)

    def _reason(self, requirement: SubmitRequirement, job: AdView) -> str:
        text = requirement.reason and requirement.reason.value(SCHEDD_AD, self.context, job)
        return f": {text}" if isinstance(text, str) else ""

    def _listed(self, kind: str, setting: str, prefix: str) -> Iterator[tuple[str, SourceText]]:
        """Each listed name that is defined, with its unexpanded text."""
        for name in self.config.names(setting):
            if name.upper() == "NAMES":
                continue
            if (source := self.config.source(prefix + name)) and source.text.strip():
                yield name, source
            else:
                self._ignore(undefined_name(self.config, kind, setting, prefix, name), f"{kind} {name}")

    def _ignore(self, finding: Finding, subject: str) -> None:
        self.findings.append(finding._replace(notes=(f"the schedd would ignore {subject}",)))

    def _load_transforms(self) -> Iterator[Transform]:
        for name, source in self._listed("transform", TRANSFORM_NAMES, TRANSFORM_PREFIX):
            definition = self.config.definition(TRANSFORM_PREFIX + name)
            span = definition.span if definition else source.span()
            try:
                body = self._from_old_syntax(name, source) if source.text.lstrip()[0] == "[" else source
            except ShunterError as error:
                self._ignore(error.finding("old-syntax"), f"transform {name}")
                continue
            transform = parse_transform(name, span, body, release=self.config.release)
            if transform.is_loadable:
                self.findings += transform.findings
                yield transform
            else:
                self.dropped.append(transform)
                for finding in transform.findings:
                    self._ignore(finding, f"transform {name}")

    def _from_old_syntax(self, name: str, source: SourceText) -> SourceText:
        from shunter.transform.old_syntax import as_statements, read_old_ad

        if self.config.release.has(Change.OLD_JOB_TRANSFORMS_REMOVED):
            message = (
                f"{name} is in the old ClassAd syntax, which HTCondor {self.config.release} does not read"
            )
            raise ShunterError(message, source.span(), "write it as statements such as `SET Name value`")
        return as_statements(read_old_ad(self._expanded(TRANSFORM_PREFIX + name, source))[0])

    def _load_requirements(self) -> Iterator[SubmitRequirement]:
        for name, _ in self._listed("submit requirement", REQUIREMENT_NAMES, REQUIREMENT_PREFIX):
            setting = REQUIREMENT_PREFIX + name
            if condition := self._expression(setting):
                is_warning = self.config.boolean(f"{setting}_IS_WARNING", False)
                yield SubmitRequirement(name, condition, self._expression(f"{setting}_REASON"), is_warning)

    def _expression(self, setting: str) -> Condition | None:
        if (
            not (source := self.config.source(setting))
            or not (source := self._expanded(setting, source)).size
        ):
            return None
        try:
            return Condition(source, old=False, detached=False)
        except ParseError as error:
            self._ignore(syntax_finding(setting, source, error, "bad-value"), setting)
            return None

    def _expanded(self, setting: str, source: SourceText) -> SourceText:
        text = self.config.get(setting)
        return source if text == source.text else SourceText.placed(text, source.span())


def _is_rename(statement: object) -> bool:
    return isinstance(statement, Move) and statement.keyword == "RENAME"


def _stored_changes(trace: Trace) -> set[str]:
    """The keys that an older schedd writes to its queue: all that change, but for RENAME's sources."""
    return {
        key
        for event in trace.events
        for key, (_, new) in event.changes.items()
        if new or not _is_rename(event.subject)
    }


def _needs_running_schedd(condition: Condition, job: AdView) -> bool:
    return any(
        re.match(_SCHEDD_STATE, each.name) and each.name not in job for each in references(condition.node)
    )
