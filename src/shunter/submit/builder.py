"""Make one job ad after another, running again only the steps whose inputs have changed."""

from collections.abc import Callable
from functools import partial

from shunter.classad.ad import Ad
from shunter.submit import policy, process, resources, transfer, universe
from shunter.submit.commands import PLAIN
from shunter.submit.draft import ATTRIBUTE_NAMES, Draft
from shunter.submit.requirements import requirements
from shunter.submit.variables import ATTRIBUTE_PREFIX, UNREPEATABLE, Variables

Step = Callable[[Draft], object]

# The release whose rules are followed.
_VERSION = "$CondorVersion: 25.7.2 2026-03-16 $"
_COUNTERS = (
    *("ExitStatus", "NumCkpts", "NumJobStarts", "NumJobCompletions", "NumRestarts", "NumSystemHolds"),
    *("CommittedTime", "CommittedSlotTime", "CumulativeSlotTime", "TotalSuspensions", "LastSuspensionTime"),
    *("CumulativeSuspensionTime", "CommittedSuspensionTime", "JobSubmitMethod"),
)
_USAGE = (
    *("RemoteWallClockTime", "RemoteUserCpu", "RemoteSysCpu"),
    *("CumulativeRemoteUserCpu", "CumulativeRemoteSysCpu"),
)
_BEFORE_PLAIN: tuple[Step, ...] = (
    universe.universe,
    process.working_directory,
    universe.container,
    process.executable,
    process.arguments,
    universe.grid,
    universe.virtual_machine,
    process.java_arguments,
    universe.parallel,
    process.environment,
    policy.status,
    *(partial(process.standard_file, command) for command in ("input", "output", "error")),
    process.credentials,
    policy.notification,
    policy.rank,
    policy.retries,
    process.signals,
    resources.cpus,
    resources.gpus,
    resources.disk,
    resources.memory,
    policy.concurrency_limits,
    policy.accounting,
    process.oauth_services,
)
_AFTER_PLAIN: tuple[Step, ...] = (
    policy.deferral,
    transfer.image_size,
    transfer.mode,
    transfer.inputs,
    transfer.outputs,
    policy.defaults,
)


class _Run:
    """A step, with the names it read and the lines it wrote when it last ran."""

    __slots__ = ("reads", "step", "writes")

    def __init__(self, step: Step) -> None:
        self.step = step
        self.reads = {UNREPEATABLE}
        self.writes: dict[str, str] = {}

    def is_stale(self, changed: set[str]) -> bool:
        return not self.reads.isdisjoint(changed)


class JobBuilder:
    """As in a schedd, the first job of a cluster is the ad that the later ones start from."""

    def __init__(self, draft: Draft, complete: bool) -> None:
        self._draft = draft
        self._complete = complete
        self._runs: list[_Run] = []
        self._variable_count = 0
        submitter = draft.submitter
        base = Ad.of(
            dict.fromkeys(_COUNTERS, 0)
            | dict.fromkeys(_USAGE, 0.0)
            | {
                "MyType": "Job",
                "TargetType": "Machine",
                "QDate": submitter.time,
                "ExitBySignal": False,
                "CondorVersion": _VERSION,
                "CondorPlatform": f"$CondorPlatform: {submitter.arch}-{submitter.opsys} $",
                "JobSubmitFile": draft.variables.built_in["submit_file"],
            }
        )
        self._base = base.lines | {"owner": "Owner = undefined"}

    def build(self, cluster: int, proc: int) -> Ad:
        draft = self._draft
        draft.is_first = proc == 0
        if proc <= 1 or self._variable_count != len(draft.variables):
            self._variable_count = len(draft.variables)
            self._runs = [_Run(step) for step in self._steps()]
        changed = draft.variables.take_changes()
        lines = draft.lines
        lines.clear()
        lines.update(self._base)
        for run in self._runs:
            if run.is_stale(changed):
                self._repeat(run, changed)
            elif run.writes:
                lines.update(run.writes)
        result = dict(lines)
        result["clusterid"], result["procid"] = f"ClusterId = {cluster}", f"ProcId = {proc}"
        if proc == 0:
            self._base = result.copy()
        ad = Ad(result)
        if self._complete:
            self._add_identity(ad, cluster, proc)
        return ad

    def _repeat(self, run: _Run, changed: set[str]) -> None:
        draft = self._draft
        run.reads = draft.begin_step()
        run.step(draft)
        before, after = run.writes, draft.writes
        if before != after:
            changed.update([key for key, _ in before.items() ^ after.items()])
            if before.keys() != after.keys():
                changed.add(ATTRIBUTE_NAMES)
        run.writes = after

    def _steps(self) -> list[Step]:
        names = self._draft.variables
        return [
            *_BEFORE_PLAIN,
            *(partial(resources.custom_request, name) for name in filter(resources.is_custom_request, names)),
            *(partial(_apply, name) for name in _plain_commands(names)),
            *_AFTER_PLAIN,
            *(partial(_own_attribute, name) for name in names if name.startswith(ATTRIBUTE_PREFIX)),
            resources.gpu_limits,
            requirements,
        ]

    def _add_identity(self, ad: Ad, cluster: int, proc: int) -> None:
        """What a schedd adds. A file may name another `Owner` or `User`, to try a route as that user."""
        submitter = self._draft.submitter
        if ad.text("Owner") == "undefined":
            ad.set("Owner", submitter.user)
        if "User" not in ad:
            ad.set("User", f"{self._draft.string('Owner') or submitter.user}@{submitter.host}")
        ad.set("GlobalJobId", f"{submitter.host}#{cluster}.{proc}#{submitter.time}")


def _plain_commands(names: Variables) -> list[str]:
    return [command for command, known in PLAIN.items() if any(map(names.__contains__, known.spellings))]


def _apply(command: str, draft: Draft) -> None:
    draft.apply(command)


def _own_attribute(name: str, draft: Draft) -> None:
    attribute = draft.variables.written(name)[len(ATTRIBUTE_PREFIX) :]
    if not (attribute.isidentifier() and attribute.isascii()):
        raise draft.error(name, f"`{attribute}` cannot be the name of an attribute")
    draft.set_expression(attribute, draft.text(name) or "undefined", name)
