"""Count where many jobs go: by route and group, with the reasons for those that go nowhere."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from shunter.classad.ad import AdView, line_name
from shunter.classad.eval.evaluation import evaluate_or_error, number_attribute
from shunter.classad.eval.scope import Expression
from shunter.classad.syntax.printer import format_value
from shunter.routing.route import Route
from shunter.routing.router import Outcome, Router

K = TypeVar("K", bound=Hashable)


class Fate(NamedTuple):
    """The result of routing one job, reduced to what a summary counts.

    `label` names the job, `group` is its value of the `--by` expression, and `cores` its RequestCpus.
    `reason` says why it is not routed, and is empty if it is. `errors` are the attributes to which routing
    gave the value `error`.
    """

    label: str
    group: str | None
    route: str | None
    cores: int
    errors: list[str]
    reason: str = ""
    # The same for jobs that fail for the same cause, although their reasons may quote each job's own text.
    cause: Hashable = None


def fate_of(router: Router, label: str, job: AdView, outcome: Outcome, by: Expression | None) -> Fate:
    """Reduce a job's routing outcome to the facts that a summary counts.

    `label` names the job. Its group is the value of the expression `by` on the source job, or None without
    `by`.
    """
    value = by and evaluate_or_error(by, job, None, router.context)
    group = value if value is None or isinstance(value, str) else format_value(value, old=True)
    route, routed = outcome.route.name if outcome.route else None, outcome.ad
    cores = max(int(number_attribute(routed or job, "RequestCpus", router.context) or 1), 1)
    if routed is None:
        return Fate(label, group, route, cores, [], outcome.reason, outcome.cause)
    errors = [
        line_name(line) for key, line in routed.pairs() if line.endswith("= error") and line != job.line(key)
    ]
    return Fate(label, group, route, cores, [name for name in errors if routed.text(name) == "error"])


@dataclass(slots=True)
class Total:
    """A number of jobs and their cores. `first` is the first of those jobs."""

    first: Fate
    jobs: int = 0
    cores: int = 0


class Summary:
    """Counts of jobs and their cores, by what routing did with them.

    `routed` is by route, `unrouted` by cause, and `errors` by the attribute that routing set to `error`. The
    first two are also split by group. Routes are in configuration order, other keys as first seen.
    """

    def __init__(self, routes: Iterable[Route]) -> None:
        # For each route, in the order of the configuration, by group.
        self.routed: dict[str, dict[str | None, Total]] = {route.name: {} for route in routes}
        # By route, cause and group.
        self.unrouted: dict[tuple[str | None, Hashable, str | None], Total] = {}
        # By route and attribute.
        self.errors: dict[tuple[str, str], Total] = {}

    def add(self, fate: Fate) -> None:
        """Count one job."""
        if fate.reason or fate.route is None:
            _count(self.unrouted, (fate.route, fate.cause, fate.group), fate)
            return
        _count(self.routed[fate.route], fate.group, fate)
        for name in fate.errors:
            _count(self.errors, (fate.route, name), fate)

    @property
    def unused(self) -> list[str]:
        """The routes that took no job."""
        return [route for route, groups in self.routed.items() if not groups]


def _count(totals: dict[K, Total], key: K, fate: Fate) -> None:
    total = totals.get(key) or totals.setdefault(key, Total(fate))
    total.jobs += 1
    total.cores += fate.cores


def largest_first(totals: dict[K, Total]) -> list[tuple[K, Total]]:
    """Return the entries of a table of totals, sorted so that those with the most jobs come first."""
    return sorted(totals.items(), key=lambda entry: -entry[1].jobs)
