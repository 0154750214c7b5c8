"""Find which parts of a policy rule's expanded text came from other settings, such as ENABLE_JOB_RETRIES."""

from collections.abc import Iterator
from typing import NamedTuple

from shunter.classad.analysis.clauses import Clause
from shunter.config.errors import ConfigError
from shunter.config.macros import expand, find_macros
from shunter.config.table import Config
from shunter.policy.rules import PolicyRule


class SettingUse(NamedTuple):
    """A macro, `written`, by which the setting `name` put `value` at `start` in a rule's expanded text."""

    name: str
    written: str
    value: str
    start: int

    @property
    def end(self) -> int:
        """Where the value ends in the rule's expanded text."""
        return self.start + len(self.value)


class SettingUses:
    """The settings from which one rule is built. A job's own rule has none."""

    def __init__(self, config: Config, rule: PolicyRule) -> None:
        self._config, self._text = config, rule.test.text
        self._uses = list(self._find(rule.source.text, 0)) if rule.source else []

    def inside(self, clause: Clause) -> list[SettingUse]:
        """The outermost settings that give a part of the clause, or all of it if it is a constant."""
        found, position, end = [], clause.node.start, clause.node.end
        is_constant = not (clause.readings or clause.parts)
        for use in self._of(clause):
            is_whole = (use.start, use.end) == (clause.node.start, end)
            if position <= use.start and use.end <= end and (is_constant or not is_whole):
                found.append(use)
                position = use.end
        return found

    def around(self, clause: Clause) -> SettingUse | None:
        """The innermost setting that holds all of the clause, or None if the rule itself does."""
        start, end = clause.node.start, clause.node.end
        return next((use for use in self._of(clause)[::-1] if use.start <= start and end <= use.end), None)

    def written(self, clause: Clause) -> str:
        """The clause's text with its settings by name, as in `$(ENABLE_JOB_RETRIES) =!= True`."""
        if not (uses := self.inside(clause)):
            return clause.text.strip()
        text, position = "", clause.node.start
        for use in uses:
            text += self._text[position : use.start] + use.written
            position = use.end
        return text + self._text[position : clause.node.end]

    def _of(self, clause: Clause) -> list[SettingUse]:
        """A clause from an attribute of the job has its offsets in that attribute's text."""
        return [] if clause.within else self._uses

    def _find(self, source: str, offset: int) -> Iterator[SettingUse]:
        """The settings in `source`, whose expansion begins at `offset`, each before those within it."""
        position = 0
        for macro in find_macros(source):
            written, start = source[macro.start : macro.end], offset + macro.start - position
            try:
                value = expand(written, self._config)
            except ConfigError:
                return
            # A macro that is assembled from others, or is random, does not expand alike on its own.
            if not self._text.startswith(source[position : macro.start] + value, offset):
                return
            definition = self._config.definition(macro.body)
            if value and (definition or macro.default is not None):
                yield SettingUse(macro.body, written, value, start)
                if definition and not macro.function:
                    yield from self._find(definition.value.text, start)
            position, offset = macro.end, start + len(value)
