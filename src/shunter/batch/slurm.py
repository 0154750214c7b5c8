"""Work out the `#SBATCH` directives that HTCondor writes for a job. To add one, extend `_OPTIONS`."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from shunter.batch.handover import Handover, shown
from shunter.batch.request import Directive, Loss, SlurmRequest
from shunter.batch.variables import script_variables
from shunter.classad.ad import AdView
from shunter.classad.eval.context import DEFAULT, Context
from shunter.classad.eval.evaluation import attribute_or_error
from shunter.classad.universes import GRID
from shunter.memo import ReadSetMemo

_CORE_OPTION = r"(?:^|\s)(?:-[cnN]|--(?:cpus-per|ntasks|nodes|mincpus|exclusive))"
# Attributes that look like requests, with the one that works.
_LOOK_ALIKES = {
    "RequireGPUs": "GPUModel",
    "remote_BatchQueue": "BatchQueue",
    "remote_RequestCpus": "NodeNumber",
    "remote_RequestGPUs": "RequestGPUs",
}
_DIRECTIVE_BYTES = 250

_Part = Callable[[Handover], Iterator[Directive]]


class Destination(NamedTuple):
    """A Slurm cluster.

    `remote` is what follows `batch slurm`, such as `user@host`, or empty if it is local.
    """

    remote: str


def parse_destination(grid_resource: str) -> Destination | None:
    """Return the Slurm cluster that a GridResource of the form `batch slurm ...` names, or else None."""
    words = grid_resource.split()
    if words[:1] == ["batch"] and len(words) > 1 and words[1].lower() == "slurm":
        return Destination(" ".join(words[2:]))
    return None


def slurm_destination(job: AdView, context: Context = DEFAULT) -> Destination | None:
    """The Slurm cluster that a job goes to, or None if it is not a grid job for Slurm."""
    universe = attribute_or_error(job, "JobUniverse", None, context)
    resource = attribute_or_error(job, "GridResource", None, context)
    return parse_destination(resource) if universe == GRID and type(resource) is str else None


def slurm_request(job: AdView, context: Context = DEFAULT, *, round_up: bool = False) -> SlurmRequest:
    """Work out the `#SBATCH` directives that HTCondor writes for a job, and the requests that get lost.

    It assumes that the site has not changed the packaged `slurm_local_submit_attributes.sh`. With `round_up`,
    a fraction of a megabyte, core, GPU or minute counts as a whole one, and integers do not overflow 32 bits.
    """
    handover = Handover(job, context, round_up)
    handover.pass_all()
    variables = script_variables(handover)
    directives = (*(each for part in _OPTIONS for each in part(handover)), *_walltime(variables))
    request = SlurmRequest(directives, tuple(_extra(handover)), (), variables)
    _note_cores(handover, request)
    for name, working in _LOOK_ALIKES.items():
        if name in job and name not in variables:
            handover.add_loss(
                name, "never-passed", f"{name} means nothing to Slurm's adaptor", f"set {working}"
            )
    return request._replace(losses=tuple(handover.losses))


def directives_of(job: AdView, context: Context) -> tuple[Directive, ...] | None:
    """The job's `#SBATCH` lines, or None unless it goes to Slurm."""
    return None if slurm_destination(job, context) is None else slurm_request(job, context).all_directives


class DirectiveMemo:
    """Gives `directives_of` many jobs in one context.

    Each part of the script is memoized alone. Jobs come in few accounts, sizes and times, but in thousands of
    combinations of them.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._is_for_slurm = ReadSetMemo[bool](context=context)
        self._memo = ReadSetMemo[tuple[Directive, ...]](_weight, context=context, only_repeats=True)
        parts = *_OPTIONS, lambda handover: _walltime(script_variables(handover)), _extra
        self._parts = [partial(self._compute, part) for part in parts]

    def directives(self, job: AdView) -> tuple[Directive, ...] | None:
        """The job's `#SBATCH` lines, or None unless it goes to Slurm."""
        if not self._is_for_slurm.result(job, lambda ad: slurm_destination(ad, self._context) is not None):
            return None
        found: tuple[Directive, ...] = ()
        for part in self._parts:
            found += self._memo.result(job, part, part)
        return found

    def _compute(self, part: _Part, job: AdView) -> tuple[Directive, ...]:
        return tuple(part(Handover(job, self._context, round_up=False)))


def _weight(directives: tuple[Directive, ...]) -> int:
    return sum(_DIRECTIVE_BYTES + len(each.value) for each in directives)


def lost_memory(source: AdView, routed: AdView) -> Iterator[Loss]:
    """Yield a `Loss` if a stock CE replaced the source job's memory request with a smaller default."""
    wanted, given = source.integer("RequestMemory"), routed.integer("RequestMemory")
    # The stock transform Memory reads only maxMemory, and leaves JobMemory as its trace.
    if wanted and given and wanted > given and "JobMemory" in routed and "maxMemory" not in routed:
        reason = f"RequestMemory is {wanted}, but a CE reads only maxMemory, so Slurm is asked for {given}"
        help = "set `maxMemory`, for example with `EVALSET maxMemory maxMemory ?: RequestMemory`"
        yield Loss("RequestMemory", "never-passed", reason, help)


def _directive(handover: Handover, option: str, value: object, *names: str) -> Directive:
    return Directive(option, str(value), tuple(map(handover.source, names)))


def _number(handover: Handover, option: str, name: str, prefix: str = "") -> Iterator[Directive]:
    if (number := handover.integer(name)) is not None:
        yield _directive(handover, option, f"{prefix}{number}", name)


def _account(handover: Handover) -> Iterator[Directive]:
    if project := handover.word("BatchProject"):
        yield _directive(handover, "-A", project, "BatchProject")


def _time(handover: Handover) -> Iterator[Directive]:
    seconds = handover.integer("BatchRuntime")
    if seconds is None:
        return
    minutes = -(-seconds // 60) if handover.round_up else int(seconds / 60)
    if minutes * 60 < seconds:
        source = handover.source("BatchRuntime")
        result = f"{minutes * 60} seconds" if minutes else "0, which to Slurm means no limit"
        reason = f"{source} is {seconds} seconds, and is rounded down to {result}"
        handover.add_loss(source, "rounded", reason, "give whole minutes, in seconds")
    yield _directive(handover, "-t", minutes, "BatchRuntime")


def _memory(handover: Handover) -> Iterator[Directive]:
    return _number(handover, "--mem", "RequestMemory")


def _partition(handover: Handover) -> Iterator[Directive]:
    queue = handover.word("Queue")
    partition, cluster, *_ = *queue.split("@"), ""
    if partition := partition if cluster else queue:
        yield _directive(handover, "-p", partition, "Queue")
    if cluster:
        yield _directive(handover, "-M", cluster, "Queue")


def _tasks(handover: Handover) -> Iterator[Directive]:
    tasks = list(_number(handover, "-n", "NodeNumber"))
    per_node = list(_number(handover, "--ntasks-per-node", "SMPGranularity"))
    nodes = list(_number(handover, "-N", "HostNumber"))
    if not handover.flag("WholeNodes"):
        yield from tasks + (per_node or nodes)
        if per_node and nodes:
            _note_unused(handover, nodes[0], f"{per_node[0].attributes[0]} is set", "ask for whole nodes")
        return
    exclusive = _directive(handover, "--exclusive", "", "WholeNodes")
    if per_node:
        nodes = nodes or [_directive(handover, "-N", 1, "WholeNodes")]
        yield from (*nodes, *per_node, exclusive)
        if tasks and int(tasks[0].value) > int(nodes[0].value) * int(per_node[0].value):
            _note_unused(handover, tasks[0], "the job asks for whole nodes", "set HostNumber")
    elif nodes:
        yield from (*nodes, *(task for task in tasks if int(task.value) > 0), exclusive)
    else:
        for unused in exclusive, *tasks:
            _note_unused(handover, unused, "WholeNodes comes without a size", "set HostNumber")


def _note_unused(handover: Handover, directive: Directive, cause: str, help: str) -> None:
    source = directive.attributes[0]
    handover.add_loss(source, "overridden", f"{source} is ignored because {cause}", help)


def _devices(handover: Handover) -> Iterator[Directive]:
    count, model = handover.integer("GPUNumber"), handover.word("GPUModel")
    if model:
        names = ("GPUModel",) if count is None else ("GPUModel", "GPUNumber")
        yield _directive(handover, "--gres", f"gpu:{model}:{1 if count is None else count}", *names)
    elif count is not None:
        yield _directive(handover, "--gres", f"gpu:{count}", "GPUNumber")
    yield from _number(handover, "--gres", "MICNumber", "mic:")


# In the order of the script.
_OPTIONS: tuple[_Part, ...] = _account, _time, _memory, _partition, _tasks, _devices


def _walltime(variables: dict[str, str]) -> Iterator[Directive]:
    if (seconds := variables.get("Walltime", "")).isdigit():
        yield Directive("--time", str(int(seconds) // 60), ("Walltime", "CERequirements"))


def _extra(handover: Handover) -> Iterator[Directive]:
    """The lines of BatchExtraSubmitArgs. The adaptor squeezes white space, and reads `\\n` as a line end."""
    text = " ".join(handover.string("BatchExtraSubmitArgs").split())
    for number, line in enumerate(text.split("\\n") if text else ()):
        if number == 0 or line.startswith("#SBATCH"):
            yield _directive(handover, "", line.removeprefix("#SBATCH").strip(), "BatchExtraSubmitArgs")


def _note_cores(handover: Handover, request: SlurmRequest) -> None:
    wanted = handover.job_value("RequestCpus")
    if not isinstance(wanted, int | float) or request.value("--exclusive") is not None:
        return
    if any(name.lower() == "requestcpus" for name in request.variables):
        return
    if any(re.search(_CORE_OPTION, extra.value) for extra in request.extra):
        return
    cores = int(request.value("-n") or request.value("--ntasks-per-node") or request.value("-N") or 1)
    if wanted > cores:
        reason = f"RequestCpus is {shown(wanted)}, but it is never passed on, so Slurm is asked for {cores}"
        help = "on a stock CE set `xcount`, for example with `EVALSET xcount RequestCpus`"
        if "RouteName" not in handover.job:
            help = f"add `+NodeNumber = {shown(wanted)}` and `+SMPGranularity = {shown(wanted)}` to the job"
        handover.add_loss("RequestCpus", "never-passed", reason, help)
