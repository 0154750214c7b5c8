"""What a job asks of a slot: CPUs, memory, disk, GPUs and resources of a site's own."""

import re

from shunter.classad.ad import line_node, line_text
from shunter.classad.syntax.nodes import references
from shunter.classad.syntax.plain import is_whole_number
from shunter.config.errors import excerpt
from shunter.config.syntax import comma_list
from shunter.release import Change
from shunter.submit.command_table import COMMANDS
from shunter.submit.step_context import StepContext, operand_of

_QUANTITY = r"(?i)\s*+([-+]?[0-9]{1,15})?(?:\.([0-9]{0,3})[0-9]*+)?\s*+(?a:([kmgt])b?)?\s*"
_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
# What a job says when the slot evicts it for using too much.
_OUTGROWN = "REQUIREMENTS (VacateReasonCode==21 || VacateReasonCode == 34) && VacateReasonSubCode == "
_SUBCODES = {"RequestMemory": 102, "RequestDisk": 104}
GPU_LIMITS = (
    ("Capability", ">=", "GPUsMinCapability"),
    ("Capability", "<=", "GPUsMaxCapability"),
    ("GlobalMemoryMb", ">=", "GPUsMinMemory"),
    ("MaxSupportedVersion", ">=", "GPUsMinRuntime"),
)
_NOT_RESOURCES = ("request_cpu", "request_gpu", "request_gpu_memory", "request_gpus_memory")


def quantity(text: str, unit: str) -> int | None:
    """Convert a size such as `1.5G` or `200 MB` to `unit` (K, M, G or T), rounding up.

    A bare number is taken to be in that unit. Returns None if the text is not a size.
    """
    if len(text) < 9 and is_whole_number(text):
        return int(text)
    found = re.fullmatch(_QUANTITY, text)
    if not found or not (found[1] or found[2]):
        return None
    # Digit by digit, so that the sum rounds as HTCondor's does.
    fraction = 0.0
    for place, digit in enumerate(found[2] or "", 1):
        fraction += int(digit) / 10**place
    base = _UNITS[unit]
    return int(int((int(found[1] or 0) + fraction) * _UNITS[(found[3] or unit).upper()] + base - 1) / base)


def _request(job: StepContext, command: str, unit: str = "") -> str | None:
    """Set a request. If it starts with a size, return what follows: further sizes, or nothing."""
    attribute = COMMANDS[command].attribute
    text = job.text(command)
    if not text and not job.has(attribute):
        if command == "request_memory" and job.has("JobVMMemory"):
            text = "MY.JobVMMemory"
        elif job.universe != "grid" or job.string("GridResource").lower().split()[0] != "batch":
            text = job.setting(f"JOB_DEFAULT_{attribute}")
    first, _, rest = text.partition(",") if job.release.has(Change.RETRY_REQUESTS) else (text, "", "")
    if unit and rest[:1].isdigit() and len(first) <= 2 and first.isdigit():
        message = f"the comma in {excerpt(text)} separates sizes, so the job first asks for {first} {unit}B"
        job.warn("odd-value", command, message, "write a number without commas, as in `2000` or `2.5GB`")
    if text[:1] == '"':
        job.warn("odd-value", command, f"`{command}` is a string, which fits no slot", "remove the quotes")
    if unit and (size := quantity(first, unit)) is not None:
        if first.strip()[-1].isdigit() and (strictness := job.setting("SUBMIT_REQUEST_MISSING_UNITS")):
            message, help = f"this submit host wants a unit in `{command}`", f"write `{first.strip()}{unit}B`"
            if strictness.lower() == "error":
                raise job.error(command, message, help)
            job.warn("odd-value", command, message, help)
        job.set(attribute, size)
        return rest
    if text and text.lower() != "undefined":
        if unit and re.fullmatch(r"[0-9.]+\s*[A-Za-z]+", text):
            raise job.error(command, f"unknown unit in `{text}`", "the units are K, M, G and T, or KB to TB")
        job.set_expression(attribute, text, command)
    return None


def cpus(job: StepContext) -> None:
    """Set RequestCpus."""
    _request(job, "request_cpus")


def disk(job: StepContext) -> None:
    """Set RequestDisk, and any larger sizes to retry with if the job is evicted for exceeding it."""
    if later := _request(job, "request_disk", "K"):
        _retry_with_sizes(job, "request_disk", "RequestDisk", later, "K")
    elif later is not None and (sizes := job.text("retry_request_disk")):
        _retry_with_sizes(job, "request_disk", "RequestDisk", sizes, "K")


def memory(job: StepContext) -> None:
    """Set RequestMemory, and any larger sizes to retry with if the job is evicted for exceeding it."""
    if later := _request(job, "request_memory", "M"):
        _retry_with_sizes(job, "request_memory", "RequestMemory", later, "M")
    elif later is None:
        return
    elif sizes := job.text("retry_request_memory"):
        _retry_with_sizes(job, "retry_request_memory", "RequestMemory", sizes, "M")
    elif increase := job.text("retry_request_memory_increase"):
        _retry_with_increase(job, increase, job.text("retry_request_memory_max"))
    elif largest := job.text("retry_request_memory_max"):
        _retry_with_sizes(job, "retry_request_memory_max", "RequestMemory", largest, "M")


def _retry_with_sizes(job: StepContext, command: str, attribute: str, text: str, unit: str) -> None:
    """The sizes to ask for after each eviction. The last may be an expression."""
    parts = comma_list(text)
    sizes: list[int] = []
    while parts and (size := quantity(parts[0], unit)) is not None:
        if sizes and size <= sizes[-1]:
            raise job.error(command, f"the sizes in `{command}` must increase")
        sizes.append(size)
        del parts[0]
    choices = [str(size) for size in sizes]
    if parts:
        choices.append(line_text(job.parsed(attribute, ",".join(parts), command)))
    if len(choices) == 1:
        _on_eviction(job, attribute, f"{'EVALSET' if parts else 'SET'} {attribute} {choices[0]}")
    elif choices:
        retry = f"Retry{attribute}"
        job.set_expression(retry, "{" + ",".join(choices) + "}", command)
        _on_eviction(
            job,
            attribute,
            f"EVALSET {attribute} {retry}[{retry}Index?:0]",
            f"EVALSET {retry}Index MIN({{size({retry})-1, ({retry}Index?:0)+1}})",
        )


def _retry_with_increase(job: StepContext, increase: str, largest: str) -> None:
    command, limit = "retry_request_memory_increase", "retry_request_memory_max"
    size = quantity(increase, "M")
    if (size or 0) <= 0 and "requestmemory" not in increase.lower():
        raise job.error(command, f"`{command}` must be a size above 0, or refer to `RequestMemory`")
    following = f"RequestMemory + {size}" if size else increase
    if largest:
        job.set_expression("MaxRequestMemory", str(quantity(largest, "M") or largest), limit)
        job.set_expression("NextRequestMemory", following, command)
        statement = "EVALSET RequestMemory MIN({NextRequestMemory, MaxRequestMemory})"
    else:
        once = job.evaluate(job.parsed("NextRequestMemory", following, command))
        if not isinstance(once, int | float) or not abs(once) < 2**63:
            raise job.error(command, f"`{command}` does not give a size")
        statement = f"SET RequestMemory {int(once)}"
    _on_eviction(job, "RequestMemory", statement)


def _on_eviction(job: StepContext, attribute: str, *statements: str) -> None:
    job.set(f"TransformBody_{attribute}", "\x1e".join([f"{_OUTGROWN}{_SUBCODES[attribute]}", *statements]))
    names = job.string("TransformOnEvict").split()
    job.set("TransformOnEvict", " ".join(dict.fromkeys([*names, attribute])))


def gpus(job: StepContext) -> None:
    """Set RequestGPUs and the limits on the kind of GPU."""
    _request(job, "request_gpus")
    if not job.has("RequestGPUs"):
        return
    for command in ("require_gpus", "gpus_minimum_capability", "gpus_maximum_capability"):
        job.apply(command)
    if (size := quantity(job.text("gpus_minimum_memory"), "M")) is not None:
        job.set("GPUsMinMemory", size)
    else:
        job.apply("gpus_minimum_memory")
    if version := re.fullmatch(r"([0-9]{1,9})(?:\.([0-9]{0,2}))?", job.text("gpus_minimum_runtime")):
        major, minor = int(version[1]), int(version[2] or 0)
        job.set("GPUsMinRuntime", major if major > 1000 and not version[2] else major * 1000 + minor * 10)
    else:
        job.apply("gpus_minimum_runtime")


def gpu_limits(job: StepContext) -> None:
    """Add a clause to RequireGPUs for each limit on the kind of GPU, such as `gpus_minimum_memory`.

    A limit is skipped if RequireGPUs already tests that property.
    """
    if not job.has("RequestGPUs"):
        return
    line = job.line("RequireGPUs")
    tested = {name.name.lower() for name in references(line_node(line))} if line else set()
    clauses = [
        f"{name} {relation} {limit}"
        for name, relation, limit in GPU_LIMITS
        if job.has(limit) and name.lower() not in tested
    ]
    if clauses:
        own = [operand_of("&&", line)] if line else []
        job.set_expression("RequireGPUs", " && ".join(own + clauses), "require_gpus")


def is_custom_request(name: str) -> bool:
    """Whether the variable asks for one of a site's own resources, as `request_licenses` does."""
    return (
        bool(re.fullmatch(r"request_[^\W_]\w+", name)) and name not in COMMANDS and name not in _NOT_RESOURCES
    )


def custom_request(command: str, job: StepContext) -> None:
    """Set the attribute for a site's own resource, such as RequestFoo for the command `request_Foo`."""
    if text := job.text(command):
        job.set_expression("Request" + job.variables.written(command)[len("request_") :], text, command)
