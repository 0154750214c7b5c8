"""The router's own edits: those that make a new job of a copy, and those that link it to its source."""

from collections import deque
from itertools import repeat

from shunter.classad.ad import Ad, renamed
from shunter.classad.context import Context
from shunter.classad.evaluation import EvaluationError, evaluate_attribute
from shunter.classad.values import Value
from shunter.routing.remaps import remap
from shunter.routing.route import Route
from shunter.transform.universes import GRID

# The source job's identity, logs and history in its own queue.
DROPPED = tuple(
    """
    ClusterId ProcId GlobalJobId User OsUser QDate ServerTime AutoClusterId AutoClusterAttrs TotalSubmitProcs
    CondorVersion CondorPlatform BufferSize BufferBlockSize CoreSize RemoteWallClockTime LastRemoteWallClockTime
    StageInStart StageInFinish SUBMIT_Iwd TimerRemove UserLog UserLogUseXML DAGManNodesLog DAGManNodesMask
    """.lower().split()
)
_COUNTERS = """
    ExitStatus CompletionDate NumCkpts NumRestarts NumSystemHolds CommittedTime CommittedSlotTime
    CumulativeSlotTime TotalSuspensions LastSuspensionTime CumulativeSuspensionTime CommittedSuspensionTime
"""
RESET: dict[str, Value] = {
    "JobStatus": 1,
    "ExitBySignal": False,
    "RemoteUserCpu": 0.0,
    "RemoteSysCpu": 0.0,
    **dict.fromkeys(_COUNTERS.split(), 0),
}


class Derivation:
    """Makes a copy of a source job fit to be submitted afresh on one route."""

    __slots__ = ("_dropped", "_is_grid", "_names", "_written")

    def __init__(self, route: Route) -> None:
        self._is_grid = route.universe == GRID
        values = {**RESET, "JobUniverse": route.universe}
        if self._is_grid:
            values["GridResource"] = route.grid_resource
        self._dropped = (*DROPPED, "currenthosts") if self._is_grid else DROPPED
        self._written = Ad.of(values).lines
        self._names = list(values)

    def apply(self, ad: Ad, sandboxed: bool, context: Context) -> None:
        lines, written = ad.lines, self._written
        deque(map(lines.pop, self._dropped, repeat(None)), 0)
        if universe := lines.get("jobuniverse"):
            lines["remote_jobuniverse"] = renamed(universe, ad.spelling("Remote_JobUniverse"))
        if all(map(str.startswith, map(lines.get, written, self._names), self._names)):
            lines.update(written)
        else:
            for name, (key, line) in zip(self._names, written.items(), strict=True):
                lines[key] = renamed(line, ad.spelling(name))
        if self._is_grid and not sandboxed and "transferoutputremaps" in lines:
            _fold_remaps(ad, context)


def _fold_remaps(ad: Ad, context: Context) -> None:
    """A batch system writes output in place, so it needs the final names."""
    if rules := string_attribute(ad, "TransferOutputRemaps", context):
        ad.delete("TransferOutputRemaps")
        for stream in ("Out", "Err"):
            path = string_attribute(ad, stream, context)
            if path is not None and (final := remap(rules, path)) != path:
                ad.set(stream, final)


def string_attribute(ad: Ad, name: str, context: Context) -> str | None:
    try:
        value = evaluate_attribute(ad, name, None, context)
    except EvaluationError:
        return None
    return value if isinstance(value, str) else None


def link(ad: Ad, source: Ad, router_name: str, route: Route) -> None:
    ad.set("RoutedFromJobId", f"{source.text('ClusterId')}.{source.text('ProcId')}")
    ad.set("RoutedBy", router_name)
    ad.set("RouteName", route.name)
    ad.delete("RoutedToJobId")
