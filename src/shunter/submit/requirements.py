"""The clauses that submit appends to a job's own `requirements`."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from shunter.classad.ad import ExactLine, line_name, line_node, line_text, make_line
from shunter.classad.syntax.lines import parse_line
from shunter.classad.syntax.nodes import Binary, references
from shunter.classad.values import UNDEFINED
from shunter.config.syntax import comma_list, list_items
from shunter.submit.draft import Draft, Step, SubmitError
from shunter.submit.host import url_scheme
from shunter.submit.policy import is_deferred
from shunter.submit.universe import IMAGE_DOCKER, IMAGE_SANDBOX, IMAGE_SIF, grid_type, image_kind
from shunter.submit.versioned_ad import PRESENCE

# Given the slot attributes that the job's own expression mentions, the clauses to append.
Part = Callable[[Draft, set[str]], Iterator[str]]

# Notes that the steps leave for each other.
APPENDED, _MENTIONED, _SCHEMES = "appended clauses", "mentioned names", "url schemes"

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


def _appends(draft: Draft) -> bool:
    return not draft.text("my.requirements") and (draft.universe != "grid" or grid_type(draft) == "condor")


def _mentioned_names(draft: Draft) -> None:
    if draft.text("my.requirements") and draft.text("requirements"):
        draft.warn("no-effect", "requirements", "`+Requirements` replaces `requirements`", "keep only one")
    mentioned = {name.name.lower() for own in _own_clause(draft) for name in references(line_node(own))}
    if "requirements" in mentioned and _appends(draft):
        help = "to build on an earlier line, write `$(requirements)`"
        raise draft.error("requirements", "`requirements` refers to itself", help)
    draft.note(_MENTIONED, sorted(mentioned))


def _own_clause(draft: Draft) -> list[str]:
    """The line of the job's own expression in parentheses, if it has one that counts."""
    if draft.text("my.requirements") or not (text := draft.carried("requirements")):
        return []
    try:
        return [draft.parsed("Requirements", f"({text})", "requirements")]
    except SubmitError:
        # Without the added parentheses, an error speaks only of what the user wrote.
        draft.parsed("Requirements", text, "requirements")
        raise


def _note_clauses(part: Part, draft: Draft) -> None:
    clauses = part(draft, set(draft.noted(_MENTIONED))) if _appends(draft) else ()
    draft.note(part.__name__, [parse_line(f"Requirements = {clause}")[1] for clause in clauses])


def _whole_expression(draft: Draft) -> None:
    clauses = [clause for part in _PARTS for clause in draft.noted(part.__name__)]
    draft.note(APPENDED, map(line_text, clauses))
    if not draft.text("my.requirements"):
        draft.set_line("requirements", _joined([*_own_clause(draft), *clauses]))


def _joined(lines: list[str]) -> str:
    if not any(type(line) is ExactLine for line in lines):
        return "Requirements = " + (" && ".join(map(line_text, lines)) or "true")
    node = line_node(lines[0])
    for line in lines[1:]:
        node = Binary("&&", node, line_node(line))
    return make_line("Requirements", node)


def _platform(draft: Draft, mentioned: set[str]) -> Iterator[str]:
    if draft.universe == "java":
        yield "TARGET.HasJava"
        return
    if "arch" not in mentioned:
        yield f'(TARGET.Arch == "{draft.submitter.arch}")'
    if draft.universe == "vm":
        for name, test in (("HasVM", "=?= true"), ("VM_Type", "== MY.JobVMType"), ("VM_AvailNum", "> 0")):
            if name.lower() not in mentioned:
                yield f"(TARGET.{name} {test})"
        if draft.value("JobVMCheckpoint") is True and "vm_ckptmac" not in mentioned:
            yield _NO_OTHER_GUEST
    elif draft.wrapper == "docker":
        yield "TARGET.HasDocker"
        if draft.string("DockerNetworkType") not in ("", "host", "none", "nat"):
            yield "StringListMember(My.DockerNetworkType, TARGET.DockerNetworks)"
    elif draft.wrapper:
        yield "TARGET.HasContainer"
        kind = IMAGE_DOCKER if draft.has("DockerImage") else image_kind(draft.string("ContainerImage"))
        yield f"TARGET.{_IMAGE_SUPPORT[kind]}"
    elif mentioned.isdisjoint(OPSYS_NAMES):
        yield f'(TARGET.OpSys == "{draft.submitter.opsys}")'


def _may_exceed(draft: Draft, request: str, least: int) -> bool:
    number = draft.literal_number(request)
    return draft.has(request) and (number is None or number > least)


def _disk(draft: Draft, mentioned: set[str]) -> Iterator[str]:
    is_vm = draft.universe == "vm"
    if "disk" in mentioned:
        if draft.has("RequestDisk") and not is_vm:
            yield "(TARGET.Disk >= RequestDisk)"
    elif not draft.has("RequestDisk"):
        yield f"(TARGET.{'TotalDisk' if is_vm else 'Disk'} >= DiskUsage)"
    elif _may_exceed(draft, "RequestDisk", 0):
        yield "(TARGET.Disk >= RequestDisk)"


def _memory(draft: Draft, mentioned: set[str]) -> Iterator[str]:
    if draft.universe == "vm":
        yield "(TARGET.TotalMemory >= MY.JobVMMemory)"
        if "vm_memory" not in mentioned:
            yield "(TARGET.VM_Memory >= MY.JobVMMemory)"
        if draft.value("JobVMNetworking") is True:
            if "vm_networking" not in mentioned:
                yield "TARGET.VM_Networking"
            if draft.has("JobVMNetworkingType"):
                yield 'stringListIMember(JobVMNetworkingType, TARGET.VM_Networking_Types, ",")'
    elif _may_exceed(draft, "RequestMemory", 1):
        yield "(TARGET.Memory >= RequestMemory)"


def _cpus(draft: Draft, mentioned: set[str]) -> Iterator[str]:
    if draft.universe != "grid" and "cpus" not in mentioned and _may_exceed(draft, "RequestCpus", 1):
        yield "(TARGET.Cpus >= RequestCpus)"


def _custom_resources(draft: Draft, mentioned: set[str]) -> Iterator[str]:
    """Every attribute whose name begins with `Request` counts, even `RequestedChroot`."""
    settled = mentioned | {"cpus", "disk", "memory"}
    for key in sorted(draft.lines.keys_starting("request")):
        request = line_name(draft.lines.get(key, PRESENCE) or "")
        name = request[len("Request") :]
        if len(name) < 2 or name[0] == "_" or name.lower() in settled:
            continue
        amount = draft.value(request)
        if isinstance(amount, str):
            if amount:
                yield f"regexp({request}, TARGET.{name})"
        elif amount is UNDEFINED or (
            isinstance(amount, int | float) and type(amount) is not bool and amount > 0
        ):
            if draft.has(f"Require{name}"):
                yield f"(countMatches(MY.Require{name}, TARGET.Available{name}) >= {request})"
            else:
                yield f"(TARGET.{name} >= {request})"


def _features(draft: Draft, mentioned: set[str]) -> Iterator[str]:
    if draft.value("EncryptExecuteDirectory") is True and "encryptexecutedirectory" not in mentioned:
        yield "TARGET.HasEncryptExecuteDirectory"
    if draft.universe in ("vanilla", "mpi", "parallel", "java", "vm"):
        yield from _file_access(draft, mentioned)
    if is_deferred(draft):
        if draft.universe != "local":
            yield "TARGET.HasJobDeferral"
        draft.default("ScheddInterval", 300)
        yield _IN_WINDOW
    if draft.value("WantFTOnCheckpoint") is True and "hasselfcheckpointtransfers" not in mentioned:
        yield "TARGET.HasSelfCheckpointTransfers"
    if version := draft.string("CUDAVersion"):
        if not (found := re.fullmatch(r"([0-9]{1,9})(?:\.([0-9]{1,9}))?", version)):
            raise draft.error("cuda_version", f"`cuda_version` must be like `12` or `12.4`, not `{version}`")
        major, minor = int(found[1]), found[2]
        draft.set(
            "CUDAVersion", major if major >= 1000 and not minor else major * 1000 + int(minor or 0) % 100
        )
        yield "CUDAVersion <= TARGET.CUDAMaxSupportedVersion"
    if draft.value("OCUWanted") is True:
        yield "TARGET.OCU =?= true"


def _file_access(draft: Draft, mentioned: set[str]) -> Iterator[str]:
    whether = draft.string("ShouldTransferFiles").upper() or "IF_NEEDED"
    may_share = "filesystemdomain" not in mentioned
    if whether in ("NO", "FALSE"):
        if may_share:
            yield _SAME_FILE_SYSTEM
    elif mentioned.isdisjoint(("hasfiletransfer", "hasjobtransferplugins")):
        transfer = f"({' && '.join(_transfer_needs(draft, mentioned))})"
        yield f"({_SAME_FILE_SYSTEM} || {transfer})" if whether == "IF_NEEDED" and may_share else transfer


def _transfer_needs(draft: Draft, mentioned: set[str]) -> Iterator[str]:
    plugins = draft.string("TransferPlugins")
    yield "TARGET.HasJobTransferPlugins" if plugins else "TARGET.HasFileTransfer"
    if any(map(draft.has, _ENCRYPTING)) and "hasperfileencryption" not in mentioned:
        yield "TARGET.HasPerFileEncryption"
    if (
        isinstance(draft.value("TransferCheckpoint"), str)
        or draft.value("PreserveRelativePaths") is True
        or draft.string("WhenToTransferOutput").upper() == "ON_SUCCESS"
    ):
        yield 'versioncmp(split(TARGET.CondorVersion)[1], "8.9.7") >= 0'
    if draft.value("RequireCommonFilesTransfer") is True:
        yield "TARGET.HasCommonFilesTransfer >= 2"
    brought = {
        name.lower() for plugin in plugins.split(";") for name in list_items(plugin.rpartition("=")[0])
    }
    schemes = [scheme for scheme in draft.noted(_SCHEMES) if scheme.lower() not in brought]
    if schemes:
        draft.set("WantTransferPluginMethods", ",".join(schemes))
    for scheme in () if "hasfiletransferpluginmethods" in mentioned else schemes:
        if scheme.lower() in ("s3", "gs") and not (
            draft.has("EC2AccessKeyId") and draft.has("EC2SecretAccessKey")
        ):
            help = "set `aws_access_key_id_file` and `aws_secret_access_key_file`"
            raise draft.error("transfer_input_files", f"a `{scheme}://` URL needs keys", help)
        yield f'stringListIMember("{scheme}", TARGET.HasFileTransferPluginMethods)'


def _url_schemes(draft: Draft) -> None:
    destination = draft.string("OutputDestination")
    if destination and not url_scheme(destination):
        help = "for a folder, use `output_directory`"
        draft.warn("no-effect", "output_destination", "`output_destination` is not a URL", help)
    inputs, remaps = draft.string("TransferInput"), draft.string("TransferOutputRemaps")
    schemes = {}
    if "://" in inputs + destination + remaps:
        targets = [remap.partition("=")[2].strip() for remap in remaps.split(";")]
        names = [*comma_list(inputs), destination, *targets]
        schemes = {scheme.lower(): scheme for scheme in map(url_scheme, reversed(names)) if scheme}
    draft.note(_SCHEMES, [schemes[key] for key in sorted(schemes)])


_PARTS = (_platform, _disk, _memory, _cpus, _custom_resources, _features)
STEPS: tuple[Step, ...] = (
    _mentioned_names,
    _url_schemes,
    *(partial(_note_clauses, part) for part in _PARTS),
    _whole_expression,
)
