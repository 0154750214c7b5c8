"""One route: its transform, its condition, and the settings that are fixed when it is loaded."""

from __future__ import annotations

import re

from shunter.classad.ad import AdView
from shunter.classad.eval.context import Context
from shunter.classad.strings import C_SPACE
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.printer import format_value
from shunter.classad.universes import GRID, UNIVERSES
from shunter.config.numbers import to_real
from shunter.config.text import SourceText
from shunter.diagnostics import ShunterError
from shunter.transform.condition import Condition
from shunter.transform.run import Run
from shunter.transform.statements import Transform
from shunter.transform.step import expanded

# Route variables that only Shunter's daemon acts on. HTCondor takes them for plain macros.
SHARE_SETTINGS = ("ShareBy", "MaxJobsPerShare", "MaxIdleJobsPerShare")
# Variables of a route that the router itself reads.
SETTINGS = (
    "TargetUniverse",
    "GridResource",
    "MaxJobs",
    "MaxIdleJobs",
    "FailureRateThreshold",
    "JobFailureTest",
    "JobShouldBeSandboxed",
    "EditJobInPlace",
    "UseSharedX509UserProxy",
    "SharedX509UserProxy",
    "SendIDTokens",
    *SHARE_SETTINGS,
)
_LONGEST_SHARE = 200
_LARGEST = (1 << 31) - 1


class Route:
    """A loaded route: its transform, its condition, and settings such as `max_jobs`.

    The settings are read from the route's dry run, so no job can influence them. As in HTCondor, an invalid
    one gets its default. Those that are expressions, such as JobFailureTest, are evaluated on the source job.
    """

    def __init__(self, transform: Transform, dry_run: Run) -> None:
        self.transform = transform
        self.name = transform.name
        self.span = transform.span
        self.requirements = transform.requirements
        self._dry_run = dry_run
        integer = dry_run.config.integer

        self.universe = _universe(transform.universe) or self._integer("TargetUniverse", GRID)
        self.grid_resource = _unquoted(self._text("GridResource")) if self.universe == GRID else ""
        self.max_jobs = self._integer("MaxJobs", integer("JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE", 100))
        self.max_idle_jobs = self._integer(
            "MaxIdleJobs", integer("JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE", 50)
        )
        self.share_by = self._condition("ShareBy")
        self.max_jobs_per_share = self._integer("MaxJobsPerShare", -1)
        self.max_idle_jobs_per_share = self._integer("MaxIdleJobsPerShare", -1)
        self.failure_rate_threshold = self._number("FailureRateThreshold", 0.03)
        self.failure_test = self._condition("JobFailureTest")
        self.sandboxed = self._condition("JobShouldBeSandboxed")
        self.edit_in_place = self._condition("EditJobInPlace")
        self.use_shared_proxy = self._condition("UseSharedX509UserProxy")
        self.shared_proxy = self._condition("SharedX509UserProxy")
        # Set but empty, it sends no token even where JOB_ROUTER_SEND_ROUTE_IDTOKENS would.
        is_emptied = dry_run.raw("SendIDTokens") is not None and not self._text("SendIDTokens")
        self.send_idtokens = (
            Condition(SourceText.of('""', "")) if is_emptied else self._condition("SendIDTokens")
        )

    def is_sandboxed(self, job: AdView, context: Context) -> bool:
        """Whether the job's files are to be spooled to the destination."""
        return self.sandboxed is not None and self.sandboxed.holds(job, context)

    def edits_in_place(self, job: AdView, context: Context) -> bool:
        """Whether the job itself is to be transformed, with no copy made."""
        return self.edit_in_place is not None and self.edit_in_place.holds(job, context)

    def shared_proxy_file(self, job: AdView, context: Context) -> str | None:
        """Return the path of the shared X.509 proxy that replaces the job's own, or None if none is used.

        Raises ShunterError if the route asks for one but gives no path or does not sandbox the job.
        """
        if self.use_shared_proxy is None or not self.use_shared_proxy.holds(job, context):
            return None
        if not self.is_sandboxed(job, context):
            raise ShunterError("`UseSharedX509UserProxy` is true, but `JobShouldBeSandboxed` is not")
        path = self.shared_proxy and self.shared_proxy.value(job, context)
        if not isinstance(path, str):
            raise ShunterError("`UseSharedX509UserProxy` is true, but `SharedX509UserProxy` is not a string")
        return path

    def share_of(self, job: AdView, context: Context) -> str:
        """Evaluate the route's ShareBy on a job, and return it as text of at most 200 characters.

        The result is empty if the route has no ShareBy.
        """
        value = self.share_by.value(job, context) if self.share_by else ""
        return (value if isinstance(value, str) else format_value(value))[:_LONGEST_SHARE]

    def has_room(self, jobs: int, idle: int) -> bool:
        """Whether the route, with this many jobs and idle jobs, admits another.

        A negative MaxIdleJobs is no limit, but a negative MaxJobs admits nothing.
        """
        return jobs < self.max_jobs and (self.max_idle_jobs < 0 or idle < self.max_idle_jobs)

    def limit_reached(self, jobs: int, idle: int) -> str:
        """Return the limit that these job counts have reached, "MaxJobs" or "MaxIdleJobs", or else ""."""
        return "" if self.has_room(jobs, idle) else "MaxJobs" if jobs >= self.max_jobs else "MaxIdleJobs"

    def __repr__(self) -> str:
        return f"<Route {self.name} at {self.span}>"

    def _text(self, setting: str) -> str:
        raw = self._dry_run.raw(setting)
        return (
            expanded(SourceText(raw, self.transform.source, 0), self._dry_run).strip(C_SPACE) if raw else ""
        )

    def _number(self, setting: str, default: float) -> float:
        text = self._text(setting)
        number = to_real(text, self._dry_run) if text else None
        return default if number is None or number != number else number

    def _integer(self, setting: str, default: int) -> int:
        return int(max(-_LARGEST - 1, min(_LARGEST, self._number(setting, default))))

    def _condition(self, setting: str) -> Condition | None:
        try:
            return Condition(SourceText.of(text, self.span.file)) if (text := self._text(setting)) else None
        except ParseError:
            return None


def _universe(source: SourceText | None) -> int:
    text = source.text.lower() if source else ""
    number = re.match(r"[-+]?[0-9]{1,9}", text)
    return int(number[0]) if number else UNIVERSES.get(text, 0)


def _unquoted(text: str) -> str:
    return text[1:-1] if text.startswith('"') and text.endswith('"') else text
