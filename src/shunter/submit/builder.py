"""Build one job ad after another by running the steps of `condor_submit` in its order."""

from collections.abc import Iterator
from functools import partial

from shunter.classad.ad import Ad, value_line
from shunter.classad.syntax.plain import is_attribute_name
from shunter.release import Change
from shunter.submit.command_table import PLAIN
from shunter.submit.commands import policy, process, requirements, resources, site, transfer, universe
from shunter.submit.incremental import IncrementalAd
from shunter.submit.step_context import Step, StepContext
from shunter.submit.variables import ATTRIBUTE_PREFIX, VARIABLE_NAMES

# Tools insist on a date in a version string, and compare only the number.
_VERSION = "$CondorVersion: {} 2026-01-01 $"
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
    *(
        partial(step, command)
        for command in ("input", "output", "error")
        for step in (process.standard_file_default, process.standard_file, process.standard_file_transfer)
    ),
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
    transfer.fixed_usage,
    transfer.disk_usage,
    transfer.outputs,
    policy.defaults,
    site.forced_attributes,
)


class _Stage:
    """The position at which each group of steps starts. The gaps leave room for steps that a file adds."""

    OPENING, CUSTOM_REQUESTS, PLAIN, AFTER_PLAIN, OWN_ATTRIBUTES, CLOSING = range(0, 6 << 27, 1 << 27)


class JobBuilder:
    """Builds the ad of each job in a submit file, from the current values of the file's variables.

    As in HTCondor, a cluster's later jobs start from the ad of its first job, and so does the next cluster's
    first job. With `complete`, ads also get the attributes that a schedd adds.
    """

    def __init__(self, job: StepContext, complete: bool) -> None:
        self._job = job
        self._complete = complete
        self._steps = _fixed_steps()
        # A cluster's first job and its later jobs have different bases, so each has its own ad.
        self._first: IncrementalAd | None = None
        self._later: IncrementalAd | None = None
        submitter = job.submitter
        base = Ad.of(
            dict.fromkeys(_COUNTERS, 0)
            | dict.fromkeys(_USAGE, 0.0)
            | {
                "MyType": "Job",
                "TargetType": "Machine",
                "QDate": submitter.time,
                "ExitBySignal": False,
                "CondorVersion": _VERSION.format(job.release),
                "CondorPlatform": f"$CondorPlatform: {submitter.arch}-{submitter.opsys} $",
                "JobSubmitFile": job.variables.built_in["submit_file"],
            }
        )
        if job.release.has(Change.SUBMIT_VERSION):
            base.set("SubmitVersion", base.literal("CondorVersion") or "")
        self._base = dict((base | site.default_attributes(job.config)).pairs()) | {"owner": _NO_OWNER}
        self._owner = value_line("Owner", submitter.user)

    def build(self, cluster: int, proc: int) -> Ad:
        """The ad of the job with this id."""
        self._job.is_first = proc == 0
        self._pass_on_changes()
        ad = self._later_ad(proc) if proc else self._first_ad()
        ad.update()
        lines = ad.lines.copy()
        lines["clusterid"], lines["procid"] = f"ClusterId = {cluster}", f"ProcId = {proc}"
        if proc == 0:
            self._base = lines.copy()
        if self._complete:
            self._add_identity(lines, f"{cluster}.{proc}")
        return Ad(lines)

    def _pass_on_changes(self) -> None:
        variables = self._job.variables
        changed = variables.take_changes()
        for ad in self._first, self._later:
            if ad:
                ad.changed |= changed
        if VARIABLE_NAMES in changed:
            for place, name in variables.take_new_names():
                for position, step in _steps_for(name, place):
                    self._add_step(position, step)

    def _add_step(self, position: int, step: Step) -> None:
        self._steps[position] = step
        for ad in self._first, self._later:
            if ad:
                ad.require(position)

    def _first_ad(self) -> IncrementalAd:
        # Any step may depend on the universe, which the first one settles.
        if not self._first or self._first.is_stale(_Stage.OPENING):
            self._first, self._later = IncrementalAd(self._job, self._steps), None
        self._first.start_from(self._base)
        return self._first

    def _later_ad(self, proc: int) -> IncrementalAd:
        if not self._later or proc == 1:
            self._later = self._later or IncrementalAd(self._job, self._steps)
            self._later.start_from(self._base)
        return self._later

    def _add_identity(self, lines: dict[str, str], job_id: str) -> None:
        """What a schedd adds. A file may name another `Owner` or `User`, to try a route as that user."""
        submitter = self._job.submitter
        user = submitter.user
        if lines["owner"] == _NO_OWNER:
            lines["owner"] = self._owner
        else:
            user = self._job.string("Owner") or user
        if "user" not in lines:
            lines["user"] = value_line("User", f"{user}@{submitter.domain or submitter.host}")
        lines["globaljobid"] = value_line("GlobalJobId", f"{submitter.host}#{job_id}#{submitter.time}")


def _fixed_steps() -> dict[int, Step]:
    stages = {
        _Stage.OPENING: _BEFORE_PLAIN,
        _Stage.AFTER_PLAIN: _AFTER_PLAIN,
        _Stage.CLOSING: (resources.gpu_limits, *requirements.STEPS),
    }
    return {stage + place: step for stage, steps in stages.items() for place, step in enumerate(steps)}


def _steps_for(name: str, place: int) -> Iterator[tuple[int, Step]]:
    """The steps, with their positions, that a new variable calls for. `place` orders it among its like."""
    if name.startswith(ATTRIBUTE_PREFIX):
        yield _Stage.OWN_ATTRIBUTES + place, partial(_own_attribute, name)
    elif name.startswith("request_") and resources.is_custom_request(name):
        yield _Stage.CUSTOM_REQUESTS + place, partial(resources.custom_request, name)
    elif name in _PLAIN_SPELLINGS:
        for row, (command, known) in enumerate(PLAIN.items()):
            if name in known.spellings:
                yield _Stage.PLAIN + row, partial(_apply, command)


def _apply(command: str, job: StepContext) -> None:
    job.apply(command)


def _own_attribute(name: str, job: StepContext) -> None:
    attribute = job.variables.written(name)[len(ATTRIBUTE_PREFIX) :]
    if not is_attribute_name(attribute):
        raise job.error(name, f"`{attribute}` cannot be the name of an attribute")
    job.set_expression(attribute, job.text(name) or "undefined", name)
