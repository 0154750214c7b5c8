"""Data-flow analysis: which steps write a name and which read it, along a job's way through the router.

A job meets the pre-route transforms, one route, and the post-route transforms. Transforms have branches but
no loops, so no fixed point is needed: steps are totally ordered, and two of them can both run unless they are
in different routes or in different arms of one `if`. `precedes` and `always_precedes` say so, and the rest is
look-ups by name.

Where a name cannot be known without a job, as in `$(QUEUE_$(VO))`, a pattern or an include of a computed
path, the analysis assumes that it may be read or written. So a rule that reports "never read" errs towards
silence.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from shunter.analysis.def_use import ATTRIBUTE, Path, Step, macro_uses
from shunter.analysis.macro_ast import MaskedExpression
from shunter.config.table import Config
from shunter.transform.statements import Transform

_WORD = re.compile(r"[a-z_]\w*")
_ALWAYS_WRITE = ("SET", "EVALSET", "EVALMACRO")
# Following a long chain of macros from each of its links would take quadratic time.
_MAX_ALIAS_DEPTH = 5


class Binding(NamedTuple):
    """The text given to a variable: by an assignment in a transform or, if `step` is None, by a setting."""

    name: str
    value: MaskedExpression
    step: Step | None

    @property
    def key(self) -> str:
        """The variable's name in lower case, without the router's subsystem prefix."""
        return self.name.lower().rpartition("job_router.")[2]


class Overwrites(NamedTuple):
    """The later statements (`replacers`) that may overwrite or delete a value before anything reads it.

    `is_certain` means that one of them does so for every job.
    """

    replacers: list[Step]
    is_certain: bool


class _Index:
    """Steps by name and by route, so that a question about one route never looks at the others."""

    def __init__(
        self, steps: list[Step], keys: Callable[[Step], Iterable[str]], test: Callable[[Step, str], bool]
    ) -> None:
        self._by_route: dict[Transform | None, dict[str, list[Step]]] = defaultdict(lambda: defaultdict(list))
        self._open: dict[Transform | None, list[Step]] = defaultdict(list)
        self._all: dict[str, list[Step]] = defaultdict(list)
        self._test = test
        self._found: dict[tuple[str, Transform | None], list[Step]] = {}
        for step in steps:
            if step.pattern or step.keyword == "INCLUDE":
                self._open[step.route].append(step)
            for key in filter(None, dict.fromkeys(keys(step))):
                self._by_route[step.route][key].append(step)
                self._all[key].append(step)

    def names(self) -> Iterable[str]:
        return self._all.keys()

    def find(self, key: str, route: Transform | None) -> list[Step]:
        if (key, route) not in self._found:
            if route is None:
                named = self._all.get(key, [])
                unnamed = [step for steps in self._open.values() for step in steps]
            else:
                named = self._by_route[None].get(key, []) + self._by_route[route].get(key, [])
                unnamed = self._open[None] + self._open[route]
            steps = named + [step for step in unnamed if self._test(step, key)]
            self._found[key, route] = sorted(steps, key=lambda step: step.order)
        return self._found[key, route]


class DataFlow:
    """An index of which transform statements read, write and delete each attribute and variable.

    Names are lower-case keys: `my.owner` for the attribute Owner, `owner` for a variable. A method's `route`
    limits it to that route and the pre- and post-route transforms; None means all routes. `settings` holds
    the configuration macros that the statements refer to, directly or through other macros.
    """

    def __init__(self, steps: list[Step], config: Config) -> None:
        self.steps = steps
        self._config = config
        self._readers = _Index(steps, lambda step: (use.key for use in step.uses), Step.reads)
        self._writers = _Index(steps, lambda step: [step.key], Step.may_write)
        self._removers = _Index(steps, lambda step: [step.removed], Step.removes)
        self.settings = self._settings_read()
        self._indirect = {use.key for each in self.settings.values() for use in macro_uses(each.value)}
        self._words: dict[Transform | None, set[str]] = defaultdict(set)
        for each in self.settings.values():
            self._words[None].update(_WORD.findall(each.value.masked.lower()))
        for step in steps:
            self._words[step.route].update(_indirect_words(step))
        self._all_words = {word for words in self._words.values() for word in words}
        # `$(QUEUE_$(VO))` may read any variable of that shape.
        self._shapes = [_shape(key) for key in self._readers.names() if "____" in key]

    def _settings_read(self) -> dict[str, Binding]:
        """The configuration's macros that a transform can reach."""
        found: dict[str, Binding] = {}
        pending = list(self._readers.names())
        while pending:
            key = pending.pop()
            if key not in found and (definition := self._config.definition(key)):
                found[key] = Binding(definition.name, MaskedExpression(definition.value), None)
                pending += [use.key for use in macro_uses(found[key].value)]
        return found

    def readers(self, key: str, route: Transform | None = None) -> list[Step]:
        """Return the steps that may read the attribute or variable `key`, in execution order."""
        return self._readers.find(key, route)

    def writers(self, key: str, route: Transform | None = None) -> list[Step]:
        """Return the steps that may write the attribute or variable `key`, in execution order."""
        return self._writers.find(key, route)

    def removers(self, key: str, route: Transform | None = None) -> list[Step]:
        """The steps that delete or rename the attribute, in order."""
        return self._removers.find(key, route)

    def read(self) -> Iterable[str]:
        """Return the keys of all attributes and variables that some step names and reads."""
        return self._readers.names()

    def is_read_indirectly(self, key: str, route: Transform | None = None) -> bool:
        """Whether an attribute or variable may be read in a way that `readers` does not list.

        It may be named in a macro's text or in a string such as the value of CERequirements, or fit a
        computed name such as `$(QUEUE_$(VO))`.
        """
        if key in self._indirect:
            return True
        if not key.startswith(ATTRIBUTE):
            return any(shape.fullmatch(key) for shape in self._shapes)
        name = key.removeprefix(ATTRIBUTE)
        if route is None:
            return name in self._all_words
        return name in self._words[None] or name in self._words[route]

    def is_read(self, key: str, route: Transform | None = None) -> bool:
        """Whether the attribute or variable `key` may be read, by a step or through a macro or string."""
        return bool(self.readers(key, route)) or self.is_read_indirectly(key, route)

    def earlier_writers(self, key: str, step: Step) -> list[Step]:
        """Return the steps that may write `key` and can run before `step` for the same job."""
        return [writer for writer in self.writers(key, step.route) if precedes(writer, step)]

    def later_writers(self, key: str, step: Step) -> list[Step]:
        """Return the steps that may write `key` and can run after `step` for the same job."""
        return [writer for writer in self.writers(key, step.route) if precedes(step, writer)]

    def later_readers(self, step: Step, route: Transform | None = None) -> list[Step]:
        """Return the steps that may read the value that `step` writes.

        This includes an earlier step that stores an unevaluated reference to it, as SET does.
        """
        return [
            reader
            for reader in self.readers(step.key, route or step.route)
            if precedes(step, reader) or (reader is not step and _defers(reader, step.key))
        ]

    def bindings(self) -> Iterator[Binding]:
        """Yield each configuration macro that the steps refer to, then each `name = value` statement."""
        yield from self.settings.values()
        yield from (Binding(step.name.text, step.value, step) for step in self.steps if step.keyword == "=")

    def aliases(self, binding: Binding) -> list[Binding]:
        """Return the binding, and the assignments that only copy its text, such as `A = $(B)` for B."""
        found = newest = {binding: None}
        for _ in range(_MAX_ALIAS_DEPTH):
            aliases = (alias for each in newest for alias in self._aliases.get(each.key, ()))
            newest = {each: None for each in aliases if each not in found and _share_jobs(binding, each)}
            found = found | newest
        return list(found)

    @cached_property
    def _aliases(self) -> dict[str, list[Binding]]:
        found = defaultdict(list)
        for binding in self.bindings():
            if macro := binding.value.whole_macro:
                found[macro.body.lower()].append(binding)
        return found

    def values(self, key: str, step: Step) -> list[MaskedExpression] | None:
        """Return every text that the variable can hold at `step`.

        Returns None if a statement such as EVALMACRO may compute it, so that it is not known without a job.
        """
        writers = self.earlier_writers(key, step)
        if any(writer.keyword != "=" for writer in writers):
            return None
        is_assigned = any(always_precedes(writer, step) for writer in writers)
        setting = [self.settings[key].value] if key in self.settings and not is_assigned else []
        return setting + [writer.value for writer in writers]

    def _evaluated_at(
        self, reader: Step, writer: Step, route: Transform | None
    ) -> tuple[int, int, int] | None:
        """The first point after `writer` at which `reader` may take its value; None if only after routing."""
        uses = [use for use in reader.uses if use.key == writer.key]
        if reader.keyword == "=" or not uses or not all(map(reader.is_deferred, uses)):
            return reader.order
        pending, seen, orders = [reader.key], {reader.key}, []
        while pending:
            key = pending.pop()
            if self.is_read_indirectly(key, route):
                return reader.order
            for each in self.readers(key, route):
                if each.keyword.startswith("EVAL") or each.keyword in ("REQUIREMENTS", "="):
                    orders += [each.order] * (
                        each.order > max(reader.order, writer.order) or each.keyword == "="
                    )
                elif each.key and each.key not in seen:
                    seen.add(each.key)
                    pending.append(each.key)
        return min(orders, default=None)

    def overwrites(self, step: Step, route: Transform | None) -> Overwrites:
        """The steps that replace the value written by `step` before it is read, for one route's jobs."""
        key = step.key
        readers = self.later_readers(step, route)
        later = [
            each for each in self.writers(key, route) + self.removers(key, route) if precedes(step, each)
        ]
        replacers: list[Step] = []
        covered: set[Path] = set()
        if self.is_read_indirectly(key, route):
            return Overwrites([], False)
        # A stored expression reads the value only when it is evaluated: through a later statement, or at the
        # end.
        first_read = min(
            (order for each in readers if (order := self._evaluated_at(each, step, route))), default=None
        )
        for other in sorted(later, key=lambda each: each.order):
            if first_read is not None and first_read <= other.order:
                break
            if other.keyword not in ("DEFAULT", "INCLUDE"):
                replacers.append(other)
            if (
                other.keyword == "="
                or (other.keyword in _ALWAYS_WRITE and other.value.tree)
                or other.removes(key)
            ):
                _cover(covered, other.path)
                if any(step.path[:depth] in covered for depth in range(len(step.path) + 1)):
                    return Overwrites(replacers, True)
        return Overwrites(replacers, False)


def precedes(first: Step, second: Step) -> bool:
    """Whether step `first` can run before step `second` for the same job.

    False if they are in different routes, or in different branches of one `if`.
    """
    if first.order >= second.order or (first.route and second.route and first.route is not second.route):
        return False
    pairs = zip(first.path, second.path, strict=False)
    return not any(one[0] is other[0] and one[0] and one[1] is not other[1] for one, other in pairs)


def always_precedes(first: Step, second: Step) -> bool:
    """Whether step `first` has already run for every job that reaches step `second`."""
    is_on_the_way = first.route in (None, second.route) and second.path[: len(first.path)] == first.path
    return is_on_the_way and first.order < second.order


def _share_jobs(one: Binding, other: Binding) -> bool:
    return len({each.step.route for each in (one, other) if each.step} - {None}) < 2


def _defers(step: Step, key: str) -> bool:
    return any(use.key == key and step.is_deferred(use) for use in step.uses)


def _cover(covered: set[Path], path: Path) -> None:
    """Record that a name is written under `path`.

    Writes in all arms of an `if` with `else` cover the `if`.
    """
    covered.add(path)
    while path and (branch := path[-1][0]) and branch.arms[-1].condition is None:
        path = path[:-1]
        if not all((*path, (branch, arm)) in covered for arm in branch.arms):
            break
        covered.add(path)


def _indirect_words(step: Step) -> list[str]:
    value = step.value
    if step.keyword == "=" or (step.has_expression and value.tree is None):
        return _WORD.findall(value.masked.lower())
    text = value.masked.lower()
    if "cerequirements" in step.key or "eval" in text or "$$" in text:
        return [word for node in value.strings() for word in _WORD.findall(text, node.start, node.end)]
    return []


def _shape(key: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, re.split("_{4,}", key))))
