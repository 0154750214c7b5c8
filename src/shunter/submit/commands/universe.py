"""What kind of job it is: the universe, its container, and the commands that only one universe has."""

from shunter.classad.universes import UNIVERSES
from shunter.config.numbers import whole_number
from shunter.config.syntax import list_items
from shunter.submit import command_table
from shunter.submit.commands.resources import quantity
from shunter.submit.step_context import StepContext

_WRAPPERS = ("docker", "container")
_UNIVERSES = ("vanilla", "grid", "scheduler", "local", "parallel", "java", "vm", "mpi")
_GRID_TYPES = ("condor", "batch", "arc", "blah", "pbs", "sge", "lsf", "nqs", "naregi")
_CLOUDS = ("ec2", "gce", "azure")
# The shadow puts each node's number in place of these.
_NODE_MARKS = {"parallel": "#pArAlLeLnOdE#", "mpi": "#MpInOdE#"}
IMAGE_DOCKER, IMAGE_SIF, IMAGE_SANDBOX = "WantDockerImage", "WantSIF", "WantSandboxImage"


def universe(job: StepContext) -> None:
    """Set JobUniverse, and settle whether the job runs in a container."""
    if not job.is_first:
        return
    name = (job.text("universe") or job.setting("DEFAULT_UNIVERSE")).lower()
    job.wrapper = name if name in _WRAPPERS else ""
    job.universe = "vanilla" if job.wrapper or not name else _universe_name(job, "universe")
    job.set("JobUniverse", UNIVERSES[job.universe])
    job.variables.set_built_in("node", _NODE_MARKS.get(job.universe, ""))
    for command in ("remote_universe", "remote_remote_universe"):
        if job.text(command):
            job.set(command_table.COMMANDS[command].attribute, UNIVERSES[_universe_name(job, command)])
    if job.boolean("wantparallelscheduling"):
        job.set("WantParallelScheduling", True)
    if job.universe not in ("vanilla", "local"):
        return
    docker, container = job.text("docker_image"), job.text("container_image")
    if container and (docker or job.wrapper == "docker"):
        raise job.error("container_image", "a Docker job cannot also have a `container_image`")
    if job.wrapper == "docker":
        job.set("WantDocker", True)
    elif job.wrapper or docker or container:
        job.wrapper = "container"
        job.set("WantContainer", True)
        if docker:
            job.set(IMAGE_DOCKER, True)


def _universe_name(job: StepContext, command: str) -> str:
    name = job.text(command) or job.setting("DEFAULT_UNIVERSE")
    for known in _UNIVERSES:
        if name.lower() in (known, str(UNIVERSES[known])):
            return known
    raise job.error(command, f"unknown universe `{name}`", f"choose from {', '.join(_UNIVERSES + _WRAPPERS)}")


def image_kind(image: str) -> str:
    """Return the job attribute that flags a container image's kind, judging by the image's name.

    It is WantDockerImage for `docker:...`, WantSIF for `*.sif`, and otherwise WantSandboxImage.
    """
    if image.startswith("docker:"):
        return IMAGE_DOCKER
    return IMAGE_SIF if image.endswith(".sif") else IMAGE_SANDBOX


def container(job: StepContext) -> None:
    """Set the image and the service ports of a Docker or container job."""
    if not job.wrapper:
        return
    job.apply("docker_image")
    if job.wrapper == "container" and (image := job.unquoted("container_image")):
        if image.startswith(("instance://", "library://", "shub://")):
            raise job.error("container_image", f"HTCondor cannot fetch the image `{image}`")
        job.set("ContainerImage", image)
        job.set(image_kind(image), True)
    if not (job.string("DockerImage") or job.string("ContainerImage")):
        raise job.error("universe", f"the job has no `{job.wrapper}_image`")
    job.apply("container_service_names")
    for service in list_items(job.text("container_service_names")):
        port = job.integer(f"{service.lower()}_container_port")
        if port is None or not 0 <= port <= 65535 or not service.isidentifier():
            raise job.error(
                "container_service_names",
                f"the service `{service}` has no valid port",
                f"set `{service}_container_port`",
            )
        job.set(f"{service}_ContainerPort", port)


def grid_type(job: StepContext) -> str:
    """The first word of a grid job's GridResource, in lower case; empty for other jobs."""
    return job.string("GridResource").partition(" ")[0].lower() if job.universe == "grid" else ""


def grid(job: StepContext) -> None:
    """Set and check the attributes of a grid job."""
    if job.universe != "grid":
        return
    for command in command_table.GRID:
        job.apply(command)
    kind = grid_type(job)
    if not kind:
        raise job.error("universe", "the grid job has no `grid_resource`")
    if kind in _CLOUDS:
        raise job.error("grid_resource", f"Shunter does not support the grid type `{kind}`")
    if kind not in _GRID_TYPES:
        raise job.error("grid_resource", f"unknown grid type `{kind}`", "use `condor`, `batch` or `arc`")


def parallel(job: StepContext) -> None:
    """Set the number of machines of a parallel job."""
    if job.universe in ("parallel", "mpi") or job.value("WantParallelScheduling") is True:
        if (count := job.integer("machine_count")) is not None:
            job.set("MinHosts", count)
            job.set("MaxHosts", count)
        elif not job.has("MaxHosts"):
            raise job.error("universe", "the parallel job has no `machine_count`")
        job.set("RequestCpus", 1)
    if job.universe == "parallel":
        job.set("WantIOProxy", True)
        job.set("JobRequiresSandbox", True)


def virtual_machine(job: StepContext) -> None:
    """Set and check the attributes of a job in the vm universe."""
    if job.universe != "vm":
        return
    kind = job.text("vm_type").lower()
    if kind != "kvm":
        raise job.error("vm_type", "Shunter supports only `vm_type = kvm`")
    job.set("JobVMType", kind)
    for command in ("vm_checkpoint", "vm_networking", "vm_vnc"):
        if not job.apply(command):
            job.default(command_table.VM[command].attribute, False)
    if job.value("JobVMNetworking"):
        job.apply("vm_networking_type")
    memory = quantity(job.text("vm_memory"), "M")
    if not memory or memory < 0:
        raise job.error("vm_memory", "the virtual machine needs a `vm_memory` above 0")
    job.set("JobVMMemory", memory)
    job.set("ExecutableSize", memory * 1024)
    job.set("JobVM_VCPUS", max(whole_number(job.text("vm_vcpus")) or 1, 1))
    job.apply("vm_macaddr")
    job.apply("vm_no_output_vm")
    if not job.apply("vm_disk"):
        raise job.error("universe", "the virtual machine has no `vm_disk`")
