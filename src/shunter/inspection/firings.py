"""Put into words a policy rule that fires: its reason, its clauses, and the settings that would change it."""

import re

from shunter.classad.analysis.clauses import Clause
from shunter.config.table import Config
from shunter.diagnostics import Span
from shunter.explanation.attempts import ClauseReport
from shunter.inspection.story import WIDTH, Evidence
from shunter.policy.forecast import Forecast
from shunter.policy.setting_uses import SettingUses
from shunter.routing.stock import is_stock
from shunter.sources import CE_FOLDER
from shunter.text import clipped

_STOCK_REASON = re.compile(r"(?:CE job removed by SYSTEM_PERIODIC_REMOVE|HTCondor-CE held job) (due to .*)")
_MOST_SETTINGS, _LONGEST_VALUE = 2, 30


class FiringReport:
    """The wording for `found`, a rule of `config` or of a job. `span` is where its clause is, if known."""

    def __init__(self, found: Forecast, config: Config, span: Span | None) -> None:
        self._found, self._config, self._span = found, config, span
        self._rule = found.firing.rule
        self._uses = SettingUses(config, self._rule)

    def summary(self, recorded: str | None = None) -> str:
        """The rule and its reason, as in "by SYSTEM_PERIODIC_REMOVE due to disabled job retries".

        `recorded` is the reason in the job's ad, or None if the rule has yet to fire. The clause stands in
        for a reason that is missing or misleading.
        """
        name, reason = self._rule.name, recorded or self._found.firing.reason
        stock = _STOCK_REASON.fullmatch(reason)
        if stock and is_stock(self._span):
            return f"by {name} {clipped(stock[1], WIDTH).removesuffix('.')}"
        name = f"{name} at {self._span}" if self._span else f"its own {name}"
        # A CE gives the last of its own reasons for any clause that a site adds.
        if self._found.firing.is_own_reason and not stock:
            return f"by {name}: {clipped(reason, WIDTH).removesuffix('.')}"
        clause = clipped(self._uses.written(self._found.clause), WIDTH // 2)
        return f"by {name}: `{clause}` {'would be' if recorded is None else 'was'} true"

    def evidence(self) -> tuple[Evidence, ...]:
        """Each clause that makes the rule fire, with the values of its attributes and settings."""
        return tuple(Evidence(self._describe(each), self._span) for each in self._found.clause.supporters())

    def remedy(self) -> str:
        """What to change, as in "override ENABLE_JOB_RETRIES (now False) in /etc/condor-ce/config.d"."""
        clause = self._found.clause
        uses = {use.name.upper(): use for each in clause.supporters() for use in self._uses.inside(each)}
        changes = [
            self._change(use.name, f" (now {clipped(use.value, _LONGEST_VALUE)})")
            for use in list(uses.values())[:_MOST_SETTINGS]
        ]
        if not changes and is_stock(self._span):
            around = self._uses.around(clause)
            return self._change(around.name if around else self._rule.name)
        return " or ".join(changes) or "change the rule"

    def prevention(self) -> str:
        """What to do to keep the rule from firing for a job that is in the queue already."""
        return f"{self.remedy()} and reload" if self._rule.source else f"edit its {self._rule.name}"

    def _change(self, name: str, value: str = "") -> str:
        """An update of the package would undo an edit to its files."""
        definition = self._config.definition(name)
        if definition and is_stock(definition.span):
            return f"override {name}{value} in {CE_FOLDER}/config.d"
        return f"change {name}{value} at {definition.span}" if definition else f"set {name}{value}"

    def _describe(self, clause: Clause) -> str:
        # The date on which a job entered an earlier or a later state is a guess.
        report = ClauseReport.of(clause, lambda read: not read.name.lower().endswith("enteredcurrentstatus"))
        readings = report.readings | {use.name: use.value for use in self._uses.inside(clause)}
        return report._replace(clause=self._uses.written(clause), readings=readings).describe(WIDTH)
