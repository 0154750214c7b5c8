"""The router's own edits to a job's copy, which come before and after the transforms."""

from collections.abc import Iterable

from shunter.classad.ad import Ad, Pair, renamed, value_line
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import string_attribute
from shunter.classad.universes import GRID
from shunter.classad.values import Value
from shunter.release import Change, Release
from shunter.routing.remaps import remap
from shunter.routing.route import Route

# The source job's identity, logs and history in its own queue.
_DROPPED = tuple(
    """
    ClusterId ProcId GlobalJobId User QDate ServerTime AutoClusterId AutoClusterAttrs TotalSubmitProcs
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
_FRESH_STATE = Ad.of(_RESET).pairs()
# What `condor_submit -remote` leaves in every job.
_NO_REMAPS = "TransferOutputRemaps = undefined"


class RouterEdits:
    """The edits that the router itself makes to a copy on one route, before and after the transforms.

    `dropped` are the keys of the source job's attributes that the copy loses.
    """

    __slots__ = ("_destination", "_is_grid", "_links", "dropped")

    def __init__(self, router_name: str, route: Route, release: Release) -> None:
        self._is_grid = route.universe == GRID
        values: dict[str, Value] = {"JobUniverse": route.universe}
        if self._is_grid:
            values["GridResource"] = route.grid_resource
        self.dropped = (*_DROPPED, "currenthosts") if self._is_grid else _DROPPED
        if release.has(Change.ROUTER_DROPS_OS_USER):
            self.dropped += ("osuser",)
        self._destination = Ad.of(values).pairs()
        self._links = Ad.of({"RoutedBy": router_name, "RouteName": route.name}).pairs()

    def renew(self, ad: Ad, sandboxed: bool, context: Context) -> None:
        """Turn a copy of the source job's ad, in place, into a new idle job for the route's destination.

        This drops its ids and logs, resets its usage counters, and sets its universe and any GridResource.
        """
        ad.discard(self.dropped)
        if universe := ad.line("jobuniverse"):
            ad.set_line("remote_jobuniverse", renamed(universe, "Remote_JobUniverse"))
        # A job that has never run has these values already.
        if not ad.pairs() >= _FRESH_STATE:
            _overwrite(ad, _FRESH_STATE)
        _overwrite(ad, self._destination)
        if self._is_grid and not sandboxed and ad.line("transferoutputremaps") not in (None, _NO_REMAPS):
            _fold_remaps(ad, context)

    def link(self, ad: Ad, source_id: str) -> None:
        """Mark the transformed copy with its source job, router and route."""
        ad.set_line("routedfromjobid", value_line("RoutedFromJobId", source_id))
        _overwrite(ad, self._links)
        ad.discard(["routedtojobid"])


def _overwrite(ad: Ad, pairs: Iterable[Pair]) -> None:
    for key, line in pairs:
        ad.set_line(key, line)


def _fold_remaps(ad: Ad, context: Context) -> None:
    """Apply TransferOutputRemaps to Out and Err: a batch system writes output under its final name."""
    if rules := string_attribute(ad, "TransferOutputRemaps", context):
        ad.delete("TransferOutputRemaps")
        for stream in ("Out", "Err"):
            path = string_attribute(ad, stream, context)
            if path is not None and (final := remap(rules, path, context.release)) != path:
                ad.set(stream, final)
