"""What kind of job it is: the universe, its container, and the commands that only one universe has."""

from shunter.classad.universes import UNIVERSES
from shunter.config.numbers import whole_number
from shunter.config.syntax import list_items
from shunter.submit import commands
from shunter.submit.draft import Draft
from shunter.submit.resources import quantity

_WRAPPERS = ("docker", "container")
_UNIVERSES = ("vanilla", "grid", "scheduler", "local", "parallel", "java", "vm", "mpi")
_GRID_TYPES = ("condor", "batch", "arc", "blah", "pbs", "sge", "lsf", "nqs", "naregi")
_CLOUDS = ("ec2", "gce", "azure")
# The shadow puts each node's number in place of these.
_NODE_MARKS = {"parallel": "#pArAlLeLnOdE#", "mpi": "#MpInOdE#"}
IMAGE_DOCKER, IMAGE_SIF, IMAGE_SANDBOX = "WantDockerImage", "WantSIF", "WantSandboxImage"


def universe(draft: Draft) -> None:
    if not draft.is_first:
        return
    name = draft.text("universe").lower()
    draft.wrapper = name if name in _WRAPPERS else ""
    draft.universe = "vanilla" if draft.wrapper or not name else _universe_name(draft, "universe")
    draft.set("JobUniverse", UNIVERSES[draft.universe])
    draft.variables.set_built_in("node", _NODE_MARKS.get(draft.universe, ""))
    for command in ("remote_universe", "remote_remote_universe"):
        if draft.text(command):
            draft.set(commands.COMMANDS[command].attribute, UNIVERSES[_universe_name(draft, command)])
    if draft.boolean("wantparallelscheduling"):
        draft.set("WantParallelScheduling", True)
    if draft.universe not in ("vanilla", "local"):
        return
    docker, container = draft.text("docker_image"), draft.text("container_image")
    if container and (docker or draft.wrapper == "docker"):
        raise draft.error("container_image", "a Docker job cannot also have a `container_image`")
    if draft.wrapper == "docker":
        draft.set("WantDocker", True)
    elif draft.wrapper or docker or container:
        draft.wrapper = "container"
        draft.set("WantContainer", True)
        if docker:
            draft.set(IMAGE_DOCKER, True)


def _universe_name(draft: Draft, command: str) -> str:
    name = draft.text(command)
    for known in _UNIVERSES:
        if name.lower() in (known, str(UNIVERSES[known])):
            return known
    raise draft.error(
        command, f"unknown universe `{name}`", f"choose from {', '.join(_UNIVERSES + _WRAPPERS)}"
    )


def image_kind(image: str) -> str:
    """The attribute that asks for this kind of container image."""
    if image.startswith("docker:"):
        return IMAGE_DOCKER
    return IMAGE_SIF if image.endswith(".sif") else IMAGE_SANDBOX


def container(draft: Draft) -> None:
    if not draft.wrapper:
        return
    draft.apply("docker_image")
    if draft.wrapper == "container" and (image := draft.unquoted("container_image")):
        draft.depends_on(image)
        if image.startswith(("instance://", "library://", "shub://")):
            raise draft.error("container_image", f"HTCondor cannot fetch the image `{image}`")
        draft.set("ContainerImage", image)
        draft.set(image_kind(image), True)
    if not (draft.string("DockerImage") or draft.string("ContainerImage")):
        raise draft.error("universe", f"the job has no `{draft.wrapper}_image`")
    draft.apply("container_service_names")
    for service in list_items(draft.text("container_service_names")):
        port = draft.integer(f"{service.lower()}_container_port")
        if port is None or not 0 <= port <= 65535 or not service.isidentifier():
            raise draft.error(
                "container_service_names",
                f"the service `{service}` has no valid port",
                f"set `{service}_container_port`",
            )
        draft.set(f"{service}_ContainerPort", port)


def grid_type(draft: Draft) -> str:
    return draft.string("GridResource").partition(" ")[0].lower() if draft.universe == "grid" else ""


def grid(draft: Draft) -> None:
    if draft.universe != "grid":
        return
    for command in commands.GRID:
        draft.apply(command)
    kind = grid_type(draft)
    if not kind:
        raise draft.error("universe", "the grid job has no `grid_resource`")
    if kind in _CLOUDS:
        raise draft.error("grid_resource", f"Shunter does not support the grid type `{kind}`")
    if kind not in _GRID_TYPES:
        raise draft.error("grid_resource", f"unknown grid type `{kind}`", "use `condor`, `batch` or `arc`")


def parallel(draft: Draft) -> None:
    if draft.universe in ("parallel", "mpi") or draft.value("WantParallelScheduling") is True:
        if (count := draft.integer("machine_count")) is not None:
            draft.set("MinHosts", count)
            draft.set("MaxHosts", count)
        elif not draft.has("MaxHosts"):
            raise draft.error("universe", "the parallel job has no `machine_count`")
        draft.set("RequestCpus", 1)
    if draft.universe == "parallel":
        draft.set("WantIOProxy", True)
        draft.set("JobRequiresSandbox", True)


def virtual_machine(draft: Draft) -> None:
    if draft.universe != "vm":
        return
    kind = draft.text("vm_type").lower()
    if kind != "kvm":
        raise draft.error("vm_type", "Shunter supports only `vm_type = kvm`")
    draft.set("JobVMType", kind)
    for command in ("vm_checkpoint", "vm_networking", "vm_vnc"):
        if not draft.apply(command):
            draft.default(commands.VM[command].attribute, False)
    if draft.value("JobVMNetworking"):
        draft.apply("vm_networking_type")
    memory = quantity(draft.text("vm_memory"), "M")
    if not memory or memory < 0:
        raise draft.error("vm_memory", "the virtual machine needs a `vm_memory` above 0")
    draft.set("JobVMMemory", memory)
    draft.set("ExecutableSize", memory * 1024)
    draft.set("JobVM_VCPUS", max(whole_number(draft.text("vm_vcpus")) or 1, 1))
    draft.apply("vm_macaddr")
    draft.apply("vm_no_output_vm")
    if not draft.apply("vm_disk"):
        raise draft.error("universe", "the virtual machine has no `vm_disk`")
