"""The clauses that submit appends to a job's own `requirements`."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from shunter.cache import Cache
from shunter.classad.ad import ExactLine, line_name, line_node, line_text, make_line
from shunter.classad.formats.lines import parse_line
from shunter.classad.syntax.lexer import OLD_STRING
from shunter.classad.syntax.nodes import Binary, references
from shunter.classad.syntax.parser import ParseError
from shunter.classad.values import UNDEFINED
from shunter.config.syntax import comma_list, list_items
from shunter.release import Change
from shunter.submit.commands.policy import is_deferred
from shunter.submit.commands.universe import IMAGE_DOCKER, IMAGE_SANDBOX, IMAGE_SIF, grid_type, image_kind
from shunter.submit.host import url_scheme
from shunter.submit.step_context import Step, StepContext, SubmitError
from shunter.submit.versioned_ad import PRESENCE

# Given the slot attributes that the job's own expression mentions, the clauses to append.
Part = Callable[[StepContext, set[str]], Iterator[str]]

# Notes that the steps leave for each other.
APPENDED, _APPENDED_LINES, _GIVEN = "appended clauses", "appended lines", "given lines"
_MENTIONED, _SCHEMES = "mentioned names", "url schemes"

_LITERAL = re.compile(rf"{OLD_STRING}|\b[0-9][\w.]*")
OPSYS_NAMES = {"opsys", "opsysandver", "opsyslongname", "opsysshortname", "opsysname", "opsyslegacy"}
_IMAGE_SUPPORT = {IMAGE_DOCKER: "HasDockerURL", IMAGE_SIF: "HasSIF", IMAGE_SANDBOX: "HasSandboxImage"}
_ENCRYPTING = ("EncryptInputFiles", "EncryptOutputFiles", "DontEncryptInputFiles", "DontEncryptOutputFiles")
_SAME_FILE_SYSTEM = "(TARGET.FileSystemDomain == MY.FileSystemDomain)"
_IN_WINDOW = (
    "(((time() + ScheddInterval) >= (DeferralTime - DeferralPrepTime))"
    " && (time() < (DeferralTime + DeferralWindow)))"
)
_NO_OTHER_GUEST = (
    "((MY.VM_CkptMac =?= UNDEFINED) || (TARGET.VM_All_Guest_Macs =?= UNDEFINED)"
    ' || (stringListIMember(MY.VM_CkptMac, TARGET.VM_All_Guest_Macs, ",") == FALSE))'
)


def _appends(job: StepContext) -> bool:
    return not job.text("my.requirements") and (job.universe != "grid" or grid_type(job) == "condor")


def _note_given_clauses(job: StepContext) -> None:
    """Note the clauses that submit appends to, and the attributes that they mention."""
    is_replaced = bool(job.text("my.requirements"))
    if is_replaced and job.text("requirements"):
        job.warn("no-effect", "requirements", "`+Requirements` replaces `requirements`", "keep only one")
    given = [] if is_replaced else _own_clause(job) + _site_clause(job)
    mentioned = [name for line in given for name in mentioned_names(line)]
    if (
        "requirements" in mentioned
        and _appends(job)
        and job.release.has(Change.CIRCULAR_REQUIREMENTS_REFUSED)
    ):
        help = "to build on an earlier line, write `$(requirements)`"
        raise job.error("requirements", "`requirements` refers to itself", help)
    job.note(_GIVEN, given)
    job.note(_MENTIONED, mentioned)


def mentioned_names(line: str) -> tuple[str, ...]:
    """The attributes that a line's expression refers to, in lower case."""
    # The rows of a table usually change only literals, so without those one parse serves for all.
    try:
        return _NAMES[line if type(line) is ExactLine or "'" in line else _LITERAL.sub('""', line)]
    except ParseError:
        # In some places only a number will do, as in `x ?: -1`.
        return _NAMES[line]


_NAMES = Cache[str, tuple[str, ...]](
    lambda line: tuple(each.name.lower() for each in references(line_node(line))), lambda line: 30 * len(line)
)


def _site_clause(job: StepContext) -> list[str]:
    """The line of the submit host's APPEND_REQUIREMENTS in parentheses, if it has one."""
    by_universe = job.universe in ("vanilla", "vm") and job.setting(f"APPEND_REQ_{job.universe}")
    site = by_universe or job.setting("APPEND_REQUIREMENTS")
    return [job.parsed("Requirements", f"({site})", "")] if site else []


def _own_clause(job: StepContext) -> list[str]:
    """The line of the job's own expression in parentheses, if it has one."""
    if not (text := job.text("requirements")):
        return []
    try:
        return [job.parsed("Requirements", f"({text})", "requirements")]
    except SubmitError:
        # Without the added parentheses, an error speaks only of what the user wrote.
        job.parsed("Requirements", text, "requirements")
        raise


def _note_clauses(part: Part, job: StepContext) -> None:
    clauses = part(job, set(job.noted(_MENTIONED))) if _appends(job) else ()
    job.note(part.__name__, [parse_line(f"Requirements = {clause}")[1] for clause in clauses])


def _note_appended(job: StepContext) -> None:
    lines = [line for part in _PARTS for line in job.noted(part.__name__)]
    job.note(_APPENDED_LINES, lines)
    job.note(APPENDED, map(line_text, lines))


def _whole_expression(job: StepContext) -> None:
    if not job.text("my.requirements"):
        job.lines.set_line("requirements", _joined([*job.noted(_GIVEN), *job.noted(_APPENDED_LINES)]))


def _joined(lines: list[str]) -> str:
    if ExactLine not in map(type, lines):
        return "Requirements = " + (" && ".join(map(line_text, lines)) or "true")
    node = line_node(lines[0])
    for line in lines[1:]:
        node = Binary("&&", node, line_node(line))
    return make_line("Requirements", node)


def _platform(job: StepContext, mentioned: set[str]) -> Iterator[str]:
    if job.universe == "java":
        yield "TARGET.HasJava"
        return
    if "arch" not in mentioned:
        yield f'(TARGET.Arch == "{job.submitter.arch}")'
    if job.universe == "vm":
        for name, test in (("HasVM", "=?= true"), ("VM_Type", "== MY.JobVMType"), ("VM_AvailNum", "> 0")):
            if name.lower() not in mentioned:
                yield f"(TARGET.{name} {test})"
        if job.value("JobVMCheckpoint") is True and "vm_ckptmac" not in mentioned:
            yield _NO_OTHER_GUEST
    elif job.wrapper == "docker":
        yield "TARGET.HasDocker"
        if job.string("DockerNetworkType") not in ("", "host", "none", "nat"):
            yield "StringListMember(My.DockerNetworkType, TARGET.DockerNetworks)"
    elif job.wrapper:
        yield "TARGET.HasContainer"
        kind = IMAGE_DOCKER if job.has("DockerImage") else image_kind(job.string("ContainerImage"))
        yield f"TARGET.{_IMAGE_SUPPORT[kind]}"
    elif mentioned.isdisjoint(OPSYS_NAMES):
        yield f'(TARGET.OpSys == "{job.submitter.opsys}")'


def _may_exceed(job: StepContext, request: str, least: int) -> bool:
    number = job.literal_number(request)
    return job.has(request) and (number is None or number > least)


def _disk(job: StepContext, mentioned: set[str]) -> Iterator[str]:
    is_vm = job.universe == "vm"
    if "disk" in mentioned:
        if job.has("RequestDisk") and not is_vm:
            yield "(TARGET.Disk >= RequestDisk)"
    elif not job.has("RequestDisk"):
        yield f"(TARGET.{'TotalDisk' if is_vm else 'Disk'} >= DiskUsage)"
    elif _may_exceed(job, "RequestDisk", 0):
        clause = "(TARGET.Disk >= RequestDisk)"
        by_version = job.universe == "vanilla" and job.release.has(Change.DISK_CLAUSE_BY_VERSION)
        yield f'(versionGE(split(TARGET.CondorVersion)[1], "25.12.0") || {clause})' if by_version else clause


def _memory(job: StepContext, mentioned: set[str]) -> Iterator[str]:
    if job.universe == "vm":
        yield "(TARGET.TotalMemory >= MY.JobVMMemory)"
        if "vm_memory" not in mentioned:
            yield "(TARGET.VM_Memory >= MY.JobVMMemory)"
        if job.value("JobVMNetworking") is True:
            if "vm_networking" not in mentioned:
                yield "TARGET.VM_Networking"
            if job.has("JobVMNetworkingType"):
                yield 'stringListIMember(JobVMNetworkingType, TARGET.VM_Networking_Types, ",")'
    elif _may_exceed(job, "RequestMemory", 1):
        yield "(TARGET.Memory >= RequestMemory)"


def _cpus(job: StepContext, mentioned: set[str]) -> Iterator[str]:
    if job.universe != "grid" and "cpus" not in mentioned and _may_exceed(job, "RequestCpus", 1):
        yield "(TARGET.Cpus >= RequestCpus)"


def _custom_resources(job: StepContext, mentioned: set[str]) -> Iterator[str]:
    """Every attribute whose name begins with `Request` counts, even `RequestedChroot`."""
    settled = mentioned | {"cpus", "disk", "memory"}
    for key in sorted(job.lines.keys_starting("request")):
        request = line_name(job.lines.get(key, PRESENCE) or "")
        name = request[len("Request") :]
        if len(name) < 2 or name[0] == "_" or name.lower() in settled:
            continue
        amount = job.value(request)
        if isinstance(amount, str):
            if amount:
                yield f"regexp({request}, TARGET.{name})"
        elif amount is UNDEFINED or (
            isinstance(amount, int | float) and type(amount) is not bool and amount > 0
        ):
            if job.has(f"Require{name}"):
                yield f"(countMatches(MY.Require{name}, TARGET.Available{name}) >= {request})"
            else:
                yield f"(TARGET.{name} >= {request})"


def _features(job: StepContext, mentioned: set[str]) -> Iterator[str]:
    if job.value("EncryptExecuteDirectory") is True and "encryptexecutedirectory" not in mentioned:
        yield "TARGET.HasEncryptExecuteDirectory"
    if job.universe == "mpi" and "hasmpi" not in mentioned and not job.release.has(Change.MPI_CLAUSE_REMOVED):
        yield "TARGET.HasMPI"
    if job.universe in ("vanilla", "mpi", "parallel", "java", "vm"):
        yield from _file_access(job, mentioned)
    if is_deferred(job):
        if job.universe != "local":
            yield "TARGET.HasJobDeferral"
        job.default("ScheddInterval", 300)
        yield _IN_WINDOW
    if job.value("WantFTOnCheckpoint") is True and "hasselfcheckpointtransfers" not in mentioned:
        yield "TARGET.HasSelfCheckpointTransfers"
    if version := job.string("CUDAVersion"):
        if not (found := re.fullmatch(r"([0-9]{1,9})(?:\.([0-9]{1,9}))?", version)):
            raise job.error("cuda_version", f"`cuda_version` must be like `12` or `12.4`, not `{version}`")
        major, minor = int(found[1]), found[2]
        job.set("CUDAVersion", major if major >= 1000 and not minor else major * 1000 + int(minor or 0) % 100)
        yield "CUDAVersion <= TARGET.CUDAMaxSupportedVersion"
    if job.value("OCUWanted") is True and job.release.has(Change.OCU_JOBS):
        yield "TARGET.OCU =?= true"


def _file_access(job: StepContext, mentioned: set[str]) -> Iterator[str]:
    whether = job.string("ShouldTransferFiles").upper() or "IF_NEEDED"
    may_share = "filesystemdomain" not in mentioned
    if whether in ("NO", "FALSE"):
        if may_share:
            yield _SAME_FILE_SYSTEM
    elif mentioned.isdisjoint(("hasfiletransfer", "hasjobtransferplugins")):
        transfer = f"({' && '.join(_transfer_needs(job, mentioned))})"
        yield f"({_SAME_FILE_SYSTEM} || {transfer})" if whether == "IF_NEEDED" and may_share else transfer


def _transfer_needs(job: StepContext, mentioned: set[str]) -> Iterator[str]:
    plugins = job.string("TransferPlugins")
    yield "TARGET.HasJobTransferPlugins" if plugins else "TARGET.HasFileTransfer"
    if any(map(job.has, _ENCRYPTING)) and "hasperfileencryption" not in mentioned:
        yield "TARGET.HasPerFileEncryption"
    if (
        isinstance(job.value("TransferCheckpoint"), str)
        or job.value("PreserveRelativePaths") is True
        or job.string("WhenToTransferOutput").upper() == "ON_SUCCESS"
    ):
        yield 'versioncmp(split(TARGET.CondorVersion)[1], "8.9.7") >= 0'
    if job.value("RequireCommonFilesTransfer") is True and job.release.has(Change.COMMON_FILES_CLAUSE):
        yield "TARGET.HasCommonFilesTransfer >= 2"
    brought = {
        name.lower() for plugin in plugins.split(";") for name in list_items(plugin.rpartition("=")[0])
    }
    schemes = [scheme for scheme in job.noted(_SCHEMES) if scheme.lower() not in brought]
    if schemes:
        job.set("WantTransferPluginMethods", ",".join(schemes))
    for scheme in () if "hasfiletransferpluginmethods" in mentioned else schemes:
        if scheme.lower() in ("s3", "gs") and not (
            job.has("EC2AccessKeyId") and job.has("EC2SecretAccessKey")
        ):
            help = "set `aws_access_key_id_file` and `aws_secret_access_key_file`"
            raise job.error("transfer_input_files", f"a `{scheme}://` URL needs keys", help)
        yield f'stringListIMember("{scheme}", TARGET.HasFileTransferPluginMethods)'


def _url_schemes(job: StepContext) -> None:
    destination = job.string("OutputDestination")
    if destination and not url_scheme(destination):
        help = "for a folder, use `output_directory`"
        job.warn("no-effect", "output_destination", "`output_destination` is not a URL", help)
    inputs, remaps = job.string("TransferInput"), job.string("TransferOutputRemaps")
    schemes = {}
    if "://" in inputs + destination + remaps:
        targets = [remap.partition("=")[2].strip() for remap in remaps.split(";")]
        names = [*comma_list(inputs), destination, *targets]
        schemes = {scheme.lower(): scheme for scheme in map(url_scheme, reversed(names)) if scheme}
    job.note(_SCHEMES, [schemes[key] for key in sorted(schemes)])


_PARTS = (_platform, _disk, _memory, _cpus, _custom_resources, _features)
STEPS: tuple[Step, ...] = (
    _note_given_clauses,
    _url_schemes,
    *(partial(_note_clauses, part) for part in _PARTS),
    _note_appended,
    _whole_expression,
)
