"""Flatten a transform into steps, each with the names that it reads and writes.

Attributes and variables share one name space of lower-case keys, spelt as a macro would spell them:
`my.owner` is the attribute Owner, and `owner` the variable.
"""

import re
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import NamedTuple

from shunter.analysis.macro_ast import MaskedExpression
from shunter.classad.eval.regex import compile_pattern
from shunter.classad.syntax.nodes import Reference
from shunter.config.errors import ConfigError
from shunter.config.macros import Macro
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, ShunterError, Span
from shunter.sources import Sources
from shunter.transform.included import names_plain_file, parse_included
from shunter.transform.moves import fill_groups
from shunter.transform.statements import (
    Arm,
    Assignment,
    Branch,
    Directive,
    Move,
    Statement,
    Transform,
    Write,
)
from shunter.transform.validation import reachable_arms

ATTRIBUTE = "my."
REQUIREMENTS = ATTRIBUTE + "requirements"
# In the order that a job meets them.
CHOICE, PRE, ROUTE, POST = range(4)
# The keyword of a step that stands for a setting, such as SYSTEM_PERIODIC_HOLD, which is evaluated on a job.
SETTING = "SETTING"
SETTERS = ("SET", "DEFAULT", "EVALSET")
_DEFINED = re.compile(r"!?\s*defined\s+([\w.]+)\s*$", re.IGNORECASE)

# The arms that lead to a statement. A transform's own REQUIREMENTS is an arm with no branch.
Path = tuple[tuple[Branch | None, Arm | Transform], ...]


def attribute(name: str) -> str:
    """Return the data-flow key of a job attribute, such as `my.owner` for Owner."""
    return ATTRIBUTE + name.lower()


class Use(NamedTuple):
    """One place where a step reads an attribute or a variable.

    `reference` is set if the read is in a ClassAd expression, and `macro` if it is a `$(...)`. Other reads
    have neither.
    """

    key: str
    name: SourceText
    reference: Reference | None = None
    macro: Macro | None = None

    @property
    def is_attribute(self) -> bool:
        """Whether it reads an attribute of the job, and not a variable."""
        return self.key.startswith(ATTRIBUTE)


class Step:
    """One statement or condition of a transform, with what it reads (`uses`) and writes.

    `keyword` is the statement's own, or `=`, `IF`, `REQUIREMENTS`, `INCLUDE` or `MESSAGE`. The step writes
    `key`, spelt `name`, and deletes `removed`. A COPY, RENAME or DELETE by `pattern` has neither: ask
    `reads`, `may_write` and `removes`. `order` sorts steps as a job meets them, and `subject` is the parsed
    statement, which a trace's events name too.
    """

    def __init__(self, stage: "Stage", path: Path, subject: object, keyword: str, source: SourceText) -> None:
        self.transform = stage.transform
        self.route = stage.transform if stage.phase == ROUTE else None
        self.phase = stage.phase
        self.order = (stage.phase, stage.position, len(stage.steps))
        self.path = path
        self.subject = subject
        self.keyword = keyword
        self.source = source
        self.name = source.slice(0, 0)
        self.key = self.removed = ""
        self.value = MaskedExpression(self.name)
        self.uses: list[Use] = []
        self.pattern: Move | None = None

    @property
    def span(self) -> Span:
        """Where the statement starts."""
        return self.source.span()

    @property
    def keyword_text(self) -> SourceText:
        """The keyword as written."""
        return self.source.slice(0, len(self.keyword))

    @property
    def owner(self) -> str:
        """The route or transform that the step is in, for a message: "route Gpu" or "transform Memory"."""
        if self.keyword == SETTING:
            return self.name.text
        return f"{'route' if self.route else 'transform'} {self.transform.name}"

    @property
    def has_expression(self) -> bool:
        """Whether `value` is a ClassAd expression, and not mere text."""
        return self.keyword in (*SETTERS, "EVALMACRO", "REQUIREMENTS", SETTING)

    def is_deferred(self, use: Use) -> bool:
        """Whether the name in `use` is read later, and not when this step runs.

        That is so for anything in a `name = value` assignment, and for an attribute reference in the
        expression that SET or DEFAULT stores.
        """
        return self.keyword == "=" or (self.keyword in ("SET", "DEFAULT") and use.reference is not None)

    def reads(self, key: str) -> bool:
        """Whether the step may read the name. An include of an unknown file may read any."""
        if self.pattern:
            return self.keyword != "DELETE" and self._groups(key) is not None
        return self.keyword == "INCLUDE" or key in self._keys_read

    @cached_property
    def _keys_read(self) -> set[str]:
        return {use.key for use in self.uses}

    def removes(self, key: str) -> bool:
        """Whether the step deletes the attribute, or renames it to something else."""
        if self.pattern:
            return self.keyword != "COPY" and self._groups(key) is not None
        return key == self.removed

    def may_write(self, key: str) -> bool:
        """Whether the step may write the attribute or variable `key`. An unresolved include may write any."""
        if not self.pattern:
            return key == self.key or self.keyword == "INCLUDE"
        if self.keyword == "DELETE" or not key.startswith(ATTRIBUTE):
            return False
        target = self.pattern.target.text
        shape = re.sub(r"\\\\\d", "(.*)", re.escape(target))
        found = re.fullmatch(shape, key.removeprefix(ATTRIBUTE), re.IGNORECASE)
        return found is not None and ("\\0" not in target or self._groups(attribute(found[1])) is not None)

    def moved(self, name: str) -> str:
        """The new name that this COPY or RENAME gives the attribute `name`."""
        if not self.pattern:
            return self.name.text
        return fill_groups(self.pattern.target.text, self._groups(ATTRIBUTE + name) or ())

    def _groups(self, key: str) -> tuple[str, ...] | None:
        assert self.pattern
        if not key.startswith(ATTRIBUTE):
            return None
        try:
            pattern = compile_pattern(self.pattern.name.text, self.pattern.options or "")
            return pattern.search(key.removeprefix(ATTRIBUTE))
        except ShunterError:
            return None

    def with_value(self, value: SourceText) -> "Step":
        """A copy of this step with another text for its value."""
        step = copy(self)
        step.uses = []
        vars(step).pop("_keys_read", None)
        step.take_value(value)
        return step

    def take_value(self, value: SourceText) -> None:
        """Parse the step's value, and record the names that it reads."""
        self.value = expression = MaskedExpression(value, self.keyword.startswith("EVAL"))
        self.uses += macro_uses(expression)
        if self.has_expression:
            # To most settings, the job is the target.
            own = [
                each for each in expression.references if each.prefix != "target" or self.keyword == SETTING
            ]
            self.uses += [Use(attribute(each.name), expression.name_of(each), each) for each in own]


def macro_uses(expression: MaskedExpression) -> Iterator[Use]:
    """Yield a `Use` for each variable or job attribute that the expression's `$(...)` macros may read."""
    for macro in expression.macros:
        start = macro.start + len(macro.function) + 2
        body = expression.source.slice(start, start + len(macro.body))
        if not macro.function:
            yield _named(body, macro)
        elif macro.function != "ENV":
            # A function takes a macro's name or else an expression; only $EVAL sees the job.
            for word in re.finditer(r"[A-Za-z_][\w.]*", macro.body):
                yield (use := _named(body.slice(*word.span()), macro))
                if macro.function == "EVAL" and not use.is_attribute:
                    yield use._replace(key=attribute(word[0]))


def _named(name: SourceText, macro: Macro | None = None) -> Use:
    key = name.text.lower()
    return Use(key, name.slice(len(ATTRIBUTE)) if key.startswith(ATTRIBUTE) else name, None, macro)


class Stage:
    """One route or transform, flattened into a list of `steps` with its included files read in.

    `findings` are the faults in those included files. `lost` holds the (file, line) of each `REQUIREMENTS =
    ...`, an assignment written by mistake for a condition. These are analysed as conditions, so that further
    mistakes in them are found.
    """

    def __init__(
        self, transform: Transform, phase: int, position: int, lost: set[tuple[str, int]], sources: Sources
    ) -> None:
        self._sources = sources
        self.transform = transform
        self.phase = phase
        self.position = position
        self.steps: list[Step] = []
        self.findings: list[Finding] = []
        self._included: set[str] = set()
        self._lost = lost
        if any(finding.rule == "old-syntax" for finding in transform.findings):
            return
        path: Path = ()
        if transform.requirements:
            self._condition(transform.requirements, transform.requirements.source)
            path = () if phase == ROUTE else ((None, transform),)
        self._read(transform.statements, path)

    def add_setting(self, value: SourceText) -> None:
        """Add a step for a configuration setting's expression, such as that of SYSTEM_PERIODIC_HOLD.

        This lets the setting be analysed as if it were a transform with one statement.
        """
        step = self._add((), self.transform, SETTING, value)
        step.name = SourceText.placed(self.transform.name, self.transform.span)
        step.take_value(value)

    def _add(self, path: Path, subject: object, keyword: str, source: SourceText) -> Step:
        self.steps.append(step := Step(self, path, subject, keyword, source))
        return step

    def _condition(self, subject: object, source: SourceText) -> None:
        step = self._add((), subject, "REQUIREMENTS", source)
        step.take_value(source)
        if step.route:
            step.phase, step.order = CHOICE, (CHOICE, 0, 0)

    def _read(self, statements: Iterable[Statement], path: Path) -> None:
        for statement in statements:
            match statement:
                case Assignment():
                    self._assignment(statement, path)
                case Write():
                    step = self._add(path, statement, statement.keyword, statement.source)
                    step.name = name = statement.name
                    step.key = name.text.lower() if step.keyword == "EVALMACRO" else attribute(name.text)
                    step.take_value(statement.value)
                case Move():
                    self._move(statement, path)
                case Branch():
                    self._branch(statement, path)
                case Directive() if statement.line.kind == "include":
                    self._include(statement, path)
                case Directive():
                    self._add(path, statement, "MESSAGE", statement.source).take_value(statement.line.value)

    def _include(self, directive: Directive, path: Path) -> None:
        """A file that is not known until a job comes may read and write anything."""
        if not names_plain_file(directive) or directive.span.file in self._included:
            self._add(path, directive, "INCLUDE", directive.source)
            return
        try:
            included = parse_included(self._sources, directive, self.findings)
        except ConfigError as error:
            self.findings.append(error.finding())
            return
        if included is not None:
            self._included.add(included.source.file)
            self._read(included.statements, path)

    def _assignment(self, statement: Assignment, path: Path) -> None:
        name = statement.name.text.lower()
        if name == "requirements" and statement.span[:2] in self._lost:
            self._condition(statement, statement.value)
            return
        step = self._add(path, statement, "=", statement.source)
        step.name = statement.name
        # `MY.x = 1` defines a macro of that name, and no attribute.
        step.key = "+" + name.removeprefix(ATTRIBUTE) if name.startswith(ATTRIBUTE) else name
        step.take_value(statement.value)

    def _move(self, move: Move, path: Path) -> None:
        step = self._add(path, move, move.keyword, move.source)
        if move.options is not None:
            step.pattern = move
            return
        if move.keyword != "COPY":
            step.removed = attribute(move.name.text)
        if move.keyword != "DELETE":
            step.name, step.key = move.target, attribute(move.target.text)
            step.uses.append(Use(attribute(move.name.text), move.name))
            step.take_value(move.target)

    def _branch(self, branch: Branch, path: Path) -> None:
        arms = list(reachable_arms(branch))
        for arm in arms:
            if arm.condition:
                step = self._add(path, arm, "IF", arm.source)
                step.take_value(arm.condition)
                if tested := _DEFINED.match(arm.condition.text):
                    step.uses.append(_named(arm.condition.slice(*tested.span(1))))
        # Every test comes before whichever body runs.
        for arm in arms:
            self._read(arm.body, (*path, (branch, arm)))
