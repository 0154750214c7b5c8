"""The files that travel with a job, and how much room they take."""

import os

from shunter.config.syntax import comma_list
from shunter.submit.draft import Draft
from shunter.submit.host import absolute, url_scheme
from shunter.submit.resources import quantity

_WHETHER = {"YES": "YES", "TRUE": "YES", "NO": "NO", "FALSE": "NO", "IF_NEEDED": "IF_NEEDED"}
_WHEN = ("ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS", "NEVER")
# Notes that the steps leave for each other.
_ADDED_INPUTS, _FIXED_USAGE = "added inputs", "fixed usage"


def _size(draft: Draft, names: list[str]) -> int:
    folder = draft.string("Iwd")
    return sum([draft.sizes[absolute(folder, name)] for name in names if name and not url_scheme(name)])


def _given_size(draft: Draft, command: str) -> int | None:
    if not (text := draft.text(command)):
        return None
    size = quantity(text, "K")
    if not size or size < 0:
        raise draft.error(command, f"`{command}` must be a size above 0, not `{text}`")
    return size


def image_size(draft: Draft) -> None:
    if draft.is_first and draft.universe != "vm":
        draft.set("ExecutableSize", _size(draft, [draft.string("Cmd")]))
    if size := _given_size(draft, "image_size"):
        draft.set("ImageSize", size)
    else:
        draft.default("ImageSize", draft.value("ExecutableSize"))


def mode(draft: Draft) -> None:
    """Whether files are transferred, and when."""
    asked = draft.text("should_transfer_files") or draft.string("ShouldTransferFiles")
    when = (draft.text("when_to_transfer_output") or draft.string("WhenToTransferOutput")).upper()
    if draft.universe == "vm":
        asked, when = "YES", "ON_EXIT_OR_EVICT" if draft.value("JobVMCheckpoint") else "ON_EXIT"
    whether = _WHETHER.get(asked.upper()) if asked else "YES" if when == "ON_EXIT_OR_EVICT" else "IF_NEEDED"
    if whether is None:
        message = f"`should_transfer_files` must be YES, NO or IF_NEEDED, not `{asked}`"
        raise draft.error("should_transfer_files", message)
    when = when or ("NEVER" if whether == "NO" else "ON_EXIT")
    if when not in _WHEN:
        message = f"`when_to_transfer_output` must be ON_EXIT, ON_EXIT_OR_EVICT or ON_SUCCESS, not `{when}`"
        raise draft.error("when_to_transfer_output", message)
    if (whether == "NO") != (when == "NEVER") or (whether, when) == ("IF_NEEDED", "ON_EXIT_OR_EVICT"):
        raise draft.error(
            "when_to_transfer_output",
            f"`when_to_transfer_output = {when}` contradicts `should_transfer_files = {whether}`",
            "change or remove one of them",
        )
    draft.set("ShouldTransferFiles", whether)
    if whether != "NO":
        draft.set("WhenToTransferOutput", when)
    elif draft.universe not in ("grid", "java") and draft.boolean("transfer_executable"):
        raise _contradiction(draft, "transfer_executable")
    if whether != "YES":
        draft.default("FileSystemDomain", draft.submitter.host)


def _contradiction(draft: Draft, command: str) -> Exception:
    message = f"`{command}` contradicts `should_transfer_files = NO`"
    return draft.error(command, message, "change or remove one of them")


def inputs(draft: Draft) -> None:
    files = comma_list(draft.unquoted("transfer_input_files"))
    image = _container_files(draft) if draft.wrapper == "container" else None
    transfers = draft.string("ShouldTransferFiles") != "NO"
    if not transfers and (files or image is not None):
        raise _contradiction(draft, "transfer_input_files" if files else "container_image")
    added = image or []
    if transfers and draft.universe == "java":
        draft.depends_on(",".join(files))
        if (program := draft.string("Cmd")) not in ("java", *files):
            added.append(program)
        added += comma_list(draft.string("JarFiles"))
        draft.set("Cmd", "java")
        draft.set("TransferExecutable", False)
    if files or image is not None:
        draft.set("TransferInput", ",".join(files + added))
    if transfers and (public := comma_list(draft.text("public_input_files"))):
        draft.set("PublicInputFiles", ",".join(public))
    draft.note(_ADDED_INPUTS, added)


def fixed_usage(draft: Draft) -> None:
    """The room that is taken besides that of `transfer_input_files`, which more often changes."""
    names = [
        *draft.noted(_ADDED_INPUTS),
        draft.string("In") if draft.value("TransferIn") is not False else "",
    ]
    draft.note(_FIXED_USAGE, [str(int(draft.literal_number("ExecutableSize") or 0) + _size(draft, names))])


def disk_usage(draft: Draft) -> None:
    if usage := _given_size(draft, "disk_usage"):
        draft.set("DiskUsage", usage)
        return
    listing = draft.unquoted("transfer_input_files")
    draft.depends_on(listing)
    usage = int(draft.noted(_FIXED_USAGE)[0]) + _size(draft, comma_list(listing))
    draft.set("TransferInputSizeMB", (usage + 1023) // 1024)
    draft.set("DiskUsage", usage)


def _container_files(draft: Draft) -> list[str] | None:
    """The input files that carry the image; None if it does not travel with the job."""
    image = draft.text("container_image")
    if draft.value("TransferContainer") is False or image.startswith("/cvmfs"):
        draft.set("ContainerImageSource", "local")
        return None
    if image:
        draft.set("ContainerImageSource", image.partition(":")[0] if ":" in image else "cedar")
    if not image or image.startswith(("docker://", "oras://")):
        return None
    draft.set("ContainerImage", os.path.basename(image.removesuffix("/")))
    draft.set("ContainerImageFullPath", image)
    if draft.value("ContainerIsCommon") is not True:
        return [image]
    draft.set("_x_catalog_condor_container_image", image)
    draft.set("_x_common_input_catalogs", "condor_container_image")
    return []


def outputs(draft: Draft) -> None:
    if draft.carried("transfer_output_files"):
        if draft.string("ShouldTransferFiles") == "NO":
            raise _contradiction(draft, "transfer_output_files")
        draft.set("TransferOutput", ",".join(comma_list(draft.unquoted("transfer_output_files"))))
    if remaps := draft.unquoted("transfer_output_remaps"):
        draft.set("TransferOutputRemaps", remaps)
