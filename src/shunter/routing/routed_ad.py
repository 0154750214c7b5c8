"""The router's own edits: those that make a new job of a copy, and those that link it to its source."""

from shunter.classad.ad import Ad, renamed, store_line, value_line
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import string_attribute
from shunter.classad.universes import GRID
from shunter.classad.values import Value
from shunter.routing.remaps import remap
from shunter.routing.route import Route

# The source job's identity, logs and history in its own queue.
_DROPPED = tuple(
    """
    ClusterId ProcId GlobalJobId User OsUser QDate ServerTime AutoClusterId AutoClusterAttrs TotalSubmitProcs
    CondorVersion CondorPlatform BufferSize BufferBlockSize CoreSize
    RemoteWallClockTime LastRemoteWallClockTime
    StageInStart StageInFinish SUBMIT_Iwd TimerRemove UserLog UserLogUseXML DAGManNodesLog DAGManNodesMask
    """.lower().split()
)
_COUNTERS = """
    ExitStatus CompletionDate NumCkpts NumRestarts NumSystemHolds CommittedTime CommittedSlotTime
    CumulativeSlotTime TotalSuspensions LastSuspensionTime CumulativeSuspensionTime CommittedSuspensionTime
"""
_RESET: dict[str, Value] = {
    "JobStatus": 1,
    "ExitBySignal": False,
    "RemoteUserCpu": 0.0,
    "RemoteSysCpu": 0.0,
    **dict.fromkeys(_COUNTERS.split(), 0),
}
_RESET_LINES = Ad.of(_RESET).lines
# What `condor_submit -remote` leaves in every job.
_NO_REMAPS = "TransferOutputRemaps = undefined"


class Derivation:
    """The edits for one route."""

    __slots__ = ("_destination", "_dropped", "_is_grid", "_links")

    def __init__(self, router_name: str, route: Route) -> None:
        self._is_grid = route.universe == GRID
        values: dict[str, Value] = {"JobUniverse": route.universe}
        if self._is_grid:
            values["GridResource"] = route.grid_resource
        self._dropped = (*_DROPPED, "currenthosts") if self._is_grid else _DROPPED
        self._destination = Ad.of(values).lines
        self._links = Ad.of({"RoutedBy": router_name, "RouteName": route.name}).lines

    def renew(self, ad: Ad, sandboxed: bool, context: Context) -> None:
        """Make a copy of the source job fit to be submitted afresh."""
        lines = ad.lines
        for key in self._dropped:
            lines.pop(key, None)
        if universe := lines.get("jobuniverse"):
            lines["remote_jobuniverse"] = renamed(universe, ad.spelling("Remote_JobUniverse"))
        # A job that has never run has these values already.
        if not lines.items() >= _RESET_LINES.items():
            _overwrite(lines, _RESET_LINES)
        _overwrite(lines, self._destination)
        if self._is_grid and not sandboxed and lines.get("transferoutputremaps", _NO_REMAPS) != _NO_REMAPS:
            _fold_remaps(ad, context)

    def link(self, ad: Ad, source_id: str) -> None:
        _overwrite(ad.lines, {"routedfromjobid": value_line("RoutedFromJobId", source_id), **self._links})
        ad.lines.pop("routedtojobid", None)


def _overwrite(lines: dict[str, str], new_lines: dict[str, str]) -> None:
    for key, line in new_lines.items():
        store_line(lines, key, line)


def _fold_remaps(ad: Ad, context: Context) -> None:
    """A batch system writes output in place, so it needs the final names."""
    if rules := string_attribute(ad, "TransferOutputRemaps", context):
        ad.delete("TransferOutputRemaps")
        for stream in ("Out", "Err"):
            path = string_attribute(ad, stream, context)
            if path is not None and (final := remap(rules, path)) != path:
                ad.set(stream, final)
