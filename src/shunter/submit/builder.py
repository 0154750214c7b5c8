"""Make one job ad after another, running again only the steps whose inputs have changed."""

from functools import partial

from shunter.classad.ad import Ad, value_line
from shunter.submit import policy, process, requirements, resources, transfer, universe
from shunter.submit.commands import PLAIN
from shunter.submit.draft import ATTRIBUTE_NAMES, Draft, Step
from shunter.submit.variables import ATTRIBUTE_PREFIX, UNREPEATABLE, Variables

# The release whose rules are followed.
_VERSION = "$CondorVersion: 25.7.2 2026-03-16 $"
_NO_OWNER = "Owner = undefined"
_PLAIN_SPELLINGS = {name for command in PLAIN.values() for name in command.spellings}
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
    process.inherited_environment,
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
        self._steps: list[Step] = []
        self._known_names: set[str] = set()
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
        self._base = base.lines | {"owner": _NO_OWNER}

    def build(self, cluster: int, proc: int) -> Ad:
        draft = self._draft
        draft.is_first = proc == 0
        changed = draft.changed = draft.variables.take_changes()
        new_names = changed - self._known_names
        self._known_names |= new_names
        has_new_steps = not self._steps or any(map(_needs_step, new_names))
        if has_new_steps:
            self._steps = _steps_for(draft.variables)
        # The first two jobs of a cluster each start from a new ad, so nothing can be reused.
        if has_new_steps or proc <= 1:
            self._runs = [_Run(step) for step in self._steps]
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

    def _add_identity(self, ad: Ad, cluster: int, proc: int) -> None:
        """What a schedd adds. A file may name another `Owner` or `User`, to try a route as that user."""
        submitter = self._draft.submitter
        lines = ad.lines
        if lines["owner"] == _NO_OWNER:
            lines["owner"] = value_line("Owner", submitter.user)
        if "user" not in lines:
            user = self._draft.string("Owner") or submitter.user
            lines["user"] = value_line("User", f"{user}@{submitter.domain or submitter.host}")
        lines["globaljobid"] = value_line(
            "GlobalJobId", f"{submitter.host}#{cluster}.{proc}#{submitter.time}"
        )


def _needs_step(name: str) -> bool:
    return name in _PLAIN_SPELLINGS or name.startswith(("request_", ATTRIBUTE_PREFIX))


def _steps_for(variables: Variables) -> list[Step]:
    names = dict.fromkeys(variables)
    plain = [command for command, known in PLAIN.items() if not names.keys().isdisjoint(known.spellings)]
    return [
        *_BEFORE_PLAIN,
        *(partial(resources.custom_request, name) for name in filter(resources.is_custom_request, names)),
        *(partial(_apply, command) for command in plain),
        *_AFTER_PLAIN,
        *(partial(_own_attribute, name) for name in names if name.startswith(ATTRIBUTE_PREFIX)),
        resources.gpu_limits,
        *requirements.STEPS,
    ]


def _apply(command: str, draft: Draft) -> None:
    draft.apply(command)


def _own_attribute(name: str, draft: Draft) -> None:
    attribute = draft.variables.written(name)[len(ATTRIBUTE_PREFIX) :]
    if not (attribute.isidentifier() and attribute.isascii()):
        raise draft.error(name, f"`{attribute}` cannot be the name of an attribute")
    draft.set_expression(attribute, draft.text(name) or "undefined", name)
