"""The files that travel with a job, and how much room they take."""

import os
import re
from collections.abc import Iterable

from shunter.config.syntax import comma_list
from shunter.release import Change
from shunter.submit.commands.resources import quantity
from shunter.submit.host import absolute, url_scheme
from shunter.submit.step_context import StepContext

_WHETHER = {"YES": "YES", "TRUE": "YES", "NO": "NO", "FALSE": "NO", "IF_NEEDED": "IF_NEEDED"}
_WHEN = ("ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS", "NEVER")
# Notes that the steps leave for each other.
_LISTED_INPUTS, _ADDED_INPUTS, _FIXED_USAGE = "listed inputs", "added inputs", "fixed usage"


def _size(job: StepContext, names: Iterable[str]) -> int:
    folder = job.string("Iwd")
    return sum([job.sizes[absolute(folder, name)] for name in names if name and not url_scheme(name)])


def _given_size(job: StepContext, command: str) -> int | None:
    if not (text := job.text(command)):
        return None
    size = quantity(text, "K")
    if not size or size < 0:
        raise job.error(command, f"`{command}` must be a size above 0, not `{text}`")
    return size


def image_size(job: StepContext) -> None:
    """Set ExecutableSize and ImageSize."""
    if job.is_first and job.universe != "vm":
        job.set("ExecutableSize", _size(job, [job.string("Cmd")]))
    if size := _given_size(job, "image_size"):
        job.set("ImageSize", size)
    else:
        job.default("ImageSize", job.value("ExecutableSize"))


def mode(job: StepContext) -> None:
    """Set whether files are transferred, and when."""
    asked = job.text("should_transfer_files") or job.string("ShouldTransferFiles")
    when = (job.text("when_to_transfer_output") or job.string("WhenToTransferOutput")).upper()
    if job.universe == "vm":
        asked, when = "YES", "ON_EXIT_OR_EVICT" if job.value("JobVMCheckpoint") else "ON_EXIT"
    default = _WHETHER.get(job.setting("SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES").upper(), "IF_NEEDED")
    if (default, when) == ("IF_NEEDED", "ON_EXIT_OR_EVICT"):
        default = "YES"
    whether = _WHETHER.get(asked.upper()) if asked else default
    if whether is None:
        message = f"`should_transfer_files` must be YES, NO or IF_NEEDED, not `{asked}`"
        raise job.error("should_transfer_files", message)
    when = when or ("NEVER" if whether == "NO" else "ON_EXIT")
    if when not in _WHEN:
        message = f"`when_to_transfer_output` must be ON_EXIT, ON_EXIT_OR_EVICT or ON_SUCCESS, not `{when}`"
        raise job.error("when_to_transfer_output", message)
    if (whether == "NO") != (when == "NEVER") or (whether, when) == ("IF_NEEDED", "ON_EXIT_OR_EVICT"):
        raise job.error(
            "when_to_transfer_output",
            f"`when_to_transfer_output = {when}` contradicts `should_transfer_files = {whether}`",
            "change or remove one of them",
        )
    job.set("ShouldTransferFiles", whether)
    if whether != "NO":
        job.set("WhenToTransferOutput", when)
    elif job.universe not in ("grid", "java") and job.boolean("transfer_executable"):
        raise _contradiction(job, "transfer_executable")
    if whether != "YES":
        domain = job.config.definition("FILESYSTEM_DOMAIN") and job.setting("FILESYSTEM_DOMAIN")
        job.default("FileSystemDomain", domain or job.submitter.host)


def _contradiction(job: StepContext, command: str) -> Exception:
    message = f"`{command}` contradicts `should_transfer_files = NO`"
    return job.error(command, message, "change or remove one of them")


def inputs(job: StepContext) -> None:
    """Set TransferInput, with the container image and Java files that submit adds."""
    files = comma_list(job.file_list("transfer_input_files"))
    image = _container_files(job) if job.wrapper == "container" else None
    transfers = job.string("ShouldTransferFiles") != "NO"
    if not transfers and (files or image is not None):
        raise _contradiction(job, "transfer_input_files" if files else "container_image")
    added = image or []
    if transfers and job.universe == "java":
        if (program := job.string("Cmd")) not in ("java", *files):
            added.append(program)
        added += comma_list(job.string("JarFiles"))
        job.set("Cmd", "java")
        job.set("TransferExecutable", False)
    if files or image is not None:
        job.set("TransferInput", ",".join(files + added))
    if transfers and (public := comma_list(job.text("public_input_files"))):
        job.set("PublicInputFiles", ",".join(public))
    job.note(_LISTED_INPUTS, files)
    job.note(_ADDED_INPUTS, added)


def fixed_usage(job: StepContext) -> None:
    """Total the size of the executable, stdin, container image and Java files, for the `disk_usage` step.

    It is separate because these change less often from job to job than `transfer_input_files` does.
    """
    names = [
        *job.noted(_ADDED_INPUTS),
        job.string("In") if job.value("TransferIn") is not False else "",
    ]
    job.note(_FIXED_USAGE, [str(int(job.literal_number("ExecutableSize") or 0) + _size(job, names))])


def disk_usage(job: StepContext) -> None:
    """Set DiskUsage and TransferInputSizeMB."""
    if usage := _given_size(job, "disk_usage"):
        job.set("DiskUsage", usage)
        return
    usage = int(job.noted(_FIXED_USAGE)[0]) + _size(job, job.noted(_LISTED_INPUTS))
    job.set("TransferInputSizeMB", (usage + 1023 * job.release.has(Change.FIXED_REQUESTS)) // 1024)
    job.set("DiskUsage", usage)


def _container_files(job: StepContext) -> list[str] | None:
    """The input files that carry the image; None if it does not travel with the job."""
    image = job.text("container_image")
    if job.value("TransferContainer") is False or image.startswith("/cvmfs"):
        job.set("ContainerImageSource", "local")
        return None
    if image:
        job.set("ContainerImageSource", image.partition(":")[0] if ":" in image else "cedar")
    if not image or image.startswith(("docker://", "oras://")):
        return None
    job.set("ContainerImage", os.path.basename(image.removesuffix("/")))
    if job.release.has(Change.CONTAINER_FULL_PATH):
        job.set("ContainerImageFullPath", image)
    if job.value("ContainerIsCommon") is not True or not job.release.has(Change.COMMON_CONTAINERS):
        return [image]
    catalog, catalogs = "condor_container_image", "_x_common_input_catalogs"
    if job.release.has(Change.CATALOG_NAMED_FOR_IMAGE):
        name = os.path.basename(image) or os.path.dirname(image)
        if job.release.has(Change.CATALOG_NAMED_BY_HASH):
            from hashlib import sha256

            name = sha256(os.fsencode(image if url_scheme(image) else job.path(image))).hexdigest()[:8]
        catalog, catalogs = "container_" + re.sub(r"(?a)\W", "_", name), "CommonInputCatalogs"
    job.set(f"_x_catalog_{catalog}", image)
    job.set(catalogs, catalog)
    return []


def outputs(job: StepContext) -> None:
    """Set TransferOutput and TransferOutputRemaps."""
    if job.text("transfer_output_files"):
        if job.string("ShouldTransferFiles") == "NO":
            raise _contradiction(job, "transfer_output_files")
        job.set("TransferOutput", ",".join(comma_list(job.file_list("transfer_output_files"))))
    if remaps := job.unquoted("transfer_output_remaps"):
        if remaps == job.text("transfer_output_remaps") and not job.release.has(Change.OPTIONAL_QUOTES):
            message = f"HTCondor {job.release} needs double quotes around `transfer_output_remaps`"
            raise job.error("transfer_output_remaps", message)
        job.set("TransferOutputRemaps", remaps)
