"""Open a CE or an embedded queue: which router runs, on which configuration, and where its jobs are."""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from shunter.classad.ad import Ad
from shunter.classad.syntax.printer import format_value
from shunter.config.loader import CE_ROOT
from shunter.daemon.health import ConfigState, decode_stamps, read_health
from shunter.daemon.schedd.lock import lock_holder
from shunter.daemon.schedd.presence import AD_TYPE
from shunter.daemon.schedd.site import Site
from shunter.daemon.schedd.snapshot import Snapshot, as_read_by_shunter
from shunter.daemon.settings import change_time
from shunter.daemon.startup.configuration import restored_router
from shunter.daemon.startup.environment import adopt_ce_environment
from shunter.daemon.startup.salvage import salvage
from shunter.daemon.startup.saved import read_saved, saved_path
from shunter.diagnostics import ShunterError
from shunter.inspection.changes import FilesRead, describe_changes, files_of_stock_router, may_have_lost_files
from shunter.inspection.queues import CondorTools, EmbeddedJobs, JobList, QueryError, ScheddJobs
from shunter.inspection.stock_log import StockLog
from shunter.routing.loading import load_router, router_from
from shunter.routing.router import Router, RouterKind
from shunter.sources import Sources

Currency = Literal["current", "changed", "stale", "none"]

_REFUSED: dict[str, Currency] = {ConfigState.STALE: "stale", ConfigState.NONE: "none"}


class RouterState(NamedTuple):
    """The state of the router's process, as `status` and `why` see it. Unknown times are None.

    `configuration` is a `ConfigState`, or "changed" if a file was edited, added or removed since the last
    load. `problem` is then the error, or the changes. `outage` says why the router cannot use its queue.
    """

    kind: RouterKind
    version: str
    is_running: bool
    started: int | None = None
    loaded: int | None = None
    configuration: Currency = "current"
    problem: str = ""
    outage: str = ""

    @property
    def is_well(self) -> bool:
        """Whether the router is running, on the installed configuration, and can reach its schedds."""
        return self.is_running and self.configuration == "current" and not self.outage

    @property
    def reload_advice(self) -> str:
        """The sentences that name the files changed since the last load and ask for a reload; "" if none."""
        advice = (
            f"{self.problem} since the router read its configuration. Run `shunter check`, and then reload."
        )
        return advice if self.configuration == "changed" else ""


@dataclass
class Installation:
    """The router and job queues that `status` and `why` inspect: an installed CE, or an embedded queue.

    `router` has the configuration in force, as far as that can be known. `unseen` collects descriptions of
    what could not be read. `tools` is None for the embedded queue. `sources` and `copies` list the source
    jobs and their routed copies. `throttles` describes, by lower-case route name, the failure throttles that
    Shunter's daemon reports.
    """

    router: Router
    state: RouterState
    sources: JobList
    copies: JobList
    tools: CondorTools | None = None
    site: Site | None = None
    throttles: dict[str, str] = field(default_factory=dict)
    unseen: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        """Keep the router from running the site's hooks, since an inspection must have no side effects."""
        self.router.runs_hooks = False

    @property
    def has_two_schedds(self) -> bool:
        """Whether the copies are in another schedd than the source jobs."""
        return self.site is not None and self.site.source != self.site.target

    @property
    def is_copy(self) -> str:
        """A ClassAd constraint that selects this router's copies."""
        return f"RoutedBy =?= {format_value(self.router.name, old=True)}"

    @property
    def is_source(self) -> str:
        """A ClassAd constraint that selects every job but this router's copies."""
        return f"!({self.is_copy})"

    @cached_property
    def stock_log(self) -> StockLog | None:
        """The parsed log of HTCondor's own router; None if that router is not running or it is unreadable."""
        if self.state.kind != "htcondor" or not self.state.is_running:
            return None
        try:
            return StockLog(path := self.router.config.get("JOB_ROUTER_LOG"))
        except OSError as error:
            self.unseen.append(f"throttles and refusals, which are only in {path}: {error.strerror}")
            return None

    def throttle(self, route: str) -> str:
        """Describe a route's failure throttle, as "0.03 jobs/sec" or "some owners"; "" if it has none."""
        return (self.stock_log.throttles if self.stock_log else self.throttles).get(route.lower(), "")


def open_installation(state_folder: str | None) -> AbstractContextManager[Installation]:
    """Open the embedded queue in this folder for inspection or, given None, the installed CE."""
    return _open_ce() if state_folder is None else _open_embedded(state_folder)


@contextmanager
def _open_ce() -> Iterator[Installation]:
    unseen, snapshot = [], None
    try:
        adopt_ce_environment()
    except ShunterError as error:
        unseen.append(f"the CE's environment: {error.message}")
    environment = {"CONDOR_CONFIG": CE_ROOT} | dict(os.environ)
    sources = Sources(record=True, read_only=True)
    try:
        router = load_router(sources=sources)
    except ShunterError as error:
        if (salvaged := salvage().router) is None:
            error.help = "set CONDOR_CONFIG to the CE's root file or, for the embedded queue, give `--state`"
            raise
        # HTCondor's tools cannot read the files either.
        router, snapshot = salvaged, Snapshot(as_read_by_shunter(salvaged.config))
        environment = snapshot.environment
        unseen.append(f"a part of the configuration: {error}")
    try:
        tools = CondorTools(router.config.get("BIN"), environment, [snapshot.descriptor] if snapshot else [])
        yield _ce(router, sources, tools, unseen)
    finally:
        if snapshot:
            os.close(snapshot.descriptor)


def _ce(router: Router, sources: Sources, tools: CondorTools, unseen: list[str]) -> Installation:
    config, site = router.config, Site.read(router.config)
    ad = _router_ad(tools, router, unseen)
    state = _state_on_ce(router, site, ad)
    if state.kind != router.kind:
        router = router_from(config, kind=state.kind)
    state = _with_changes(state, _files_read(state, ad, sources, tools, unseen), sources)
    if state.kind == "shunter" and state.configuration in ("stale", "changed"):
        router = _saved_router(unseen) or router
    elif state.configuration == "changed":
        unseen.append(
            "the configuration that the router has read, so reasons go by the files as they are now"
        )
    jobs = ScheddJobs(tools, site.source, config.get("HISTORY"))
    copies = jobs if site.target == site.source else ScheddJobs(tools, site.target)
    throttled = (ad.string("ShunterThrottledRoutes") or "").lower().split() if state.is_running else []
    throttles = dict.fromkeys(throttled, "some owners")
    return Installation(router, state, jobs, copies, tools, site, throttles, unseen)


def _router_ad(tools: CondorTools, router: Router, unseen: list[str]) -> Ad:
    """The newest ad under the router's name, whatever this process takes the host's name to be."""
    name = format_value(router.name, old=True)
    constraint = f'MyType == "{AD_TYPE}" && (Name == {name} || splitUserName(Name)[0] == {name})'
    try:
        ads = tools.ask("condor_status", ["-any", "-constraint", constraint], "the collector")()
    except QueryError as error:
        unseen.append(f"the router's own report: {error.message}")
        ads = []
    return max(ads, key=lambda ad: ad.integer("LastHeardFrom") or 0, default=Ad())


def _state_on_ce(router: Router, site: Site, ad: Ad) -> RouterState:
    """The lock tells whether a router runs. The ad of one that was killed stays for a quarter of an hour."""
    try:
        is_running = lock_holder(site.lock) is not None
    except OSError:
        is_running = bool(ad)
    if not (is_running and ad):
        return RouterState(router.kind, "", is_running)
    started, loaded = ad.integer("DaemonStartTime"), ad.integer("DaemonLastReconfigTime")
    if version := ad.string("ShunterVersion"):
        configuration = _REFUSED.get(ad.string("ShunterConfigState") or "", "current")
        problem, outage = (ad.string(name) or "" for name in ("ShunterConfigError", "ShunterOutage"))
        return RouterState("shunter", version, True, started, loaded, configuration, problem, outage)
    # This router advertises a reconfig up to five minutes late, but the schedd shows its own at once.
    loaded = max(loaded or 0, started or 0, int(change_time(site.source.address_file)))
    version = "".join((ad.string("CondorVersion") or "").split()[1:2])
    return RouterState("htcondor", version, True, started, loaded)


def _files_read(
    state: RouterState, ad: Ad, sources: Sources, tools: CondorTools, unseen: list[str]
) -> FilesRead:
    """HTCondor's router answers only between its passes, so it is asked only if a file may be gone."""
    asked = sources.snapshot()
    if state.kind == "shunter":
        return decode_stamps(ad.string("ShunterConfigFiles") or "")
    paths = [path for kind in ("read", "is_readable", "is_folder") for path in asked.get(kind, ())]
    folders = [*asked.get("list", ()), *map(os.path.dirname, paths)]
    if state.loaded and may_have_lost_files(folders, state.loaded):
        try:
            return files_of_stock_router(tools, ad.string("MyAddress") or "")
        except QueryError as error:
            unseen.append(f"whether a configuration file has been removed: {error.message}")
    return {}


def _with_changes(state: RouterState, read: FilesRead, sources: Sources) -> RouterState:
    is_current = state.configuration == "current"
    if is_current and state.loaded and (change := describe_changes(read, sources.stamps, state.loaded)):
        return state._replace(configuration="changed", problem=change)
    return state


def _saved_router(unseen: list[str]) -> Router | None:
    with suppress(ShunterError):
        if saved := read_saved(saved_path()):
            return restored_router(saved.answers)
    unseen.append("the configuration in force, which only root can read, so limits go by the files")
    return None


@contextmanager
def _open_embedded(folder: str) -> Iterator[Installation]:
    from shunter.daemon.embedded.lock import is_served
    from shunter.daemon.embedded.store import Store

    with closing(Store(folder)) as store:
        unseen, sources = [], Sources(read_only=True)
        try:
            if (served := store.fact("configuration")) is None:
                raise ShunterError("`shunter serve` has never run on this queue")
            router = load_router(**json.loads(served), sources=sources, kind="shunter")
        except ShunterError as error:
            unseen.append(f"the routes: {error}")
            router = load_router([os.devnull], kind="shunter")
        state = RouterState("shunter", "", is_served(store.folder))
        if state.is_running and (health := read_health(store.folder)):
            state = state._replace(
                started=health.started,
                loaded=health.loaded,
                configuration=_REFUSED.get(health.config_state, "current"),
                problem=health.config_error,
                outage=health.outage,
            )
            state = _with_changes(state, decode_stamps(health.config_files), sources)
        lists = EmbeddedJobs(store, copies=False), EmbeddedJobs(store, copies=True)
        yield Installation(router, state, *lists, unseen=unseen)
