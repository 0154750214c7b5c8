"""The process that a job's ad describes, and the refusal of what needs HTCondor to run."""

import errno
import os
from typing import NamedTuple

from shunter.classad import environment as syntax
from shunter.classad.ad import Ad
from shunter.classad.context import Context
from shunter.daemon.job import constant
from shunter.daemon.runners.runner import (
    BAD_FOLDER,
    CANNOT_EXECUTE,
    CANNOT_OPEN_INPUT,
    CANNOT_OPEN_OUTPUT,
    UnrunnableError,
)
from shunter.routing.derive import string_attribute
from shunter.submit.host import url_scheme

# Ignoring these would run some other job than the one asked for.
_UNSUPPORTED = {
    "containerimage": "containers",
    "dockerimage": "containers",
    "outputdestination": "`output_destination`",
    "outputdirectory": "`output_directory`",
    "userlogusexml": "XML or JSON user logs",
    "successcheckpointexitcode": "`checkpoint_exit_code`",
    **dict.fromkeys(
        ("deferraltime", "cronminute", "cronhour", "crondayofmonth", "cronmonth", "crondayofweek"),
        "deferred starts",
    ),
}
_IN_PLACE = "jobs run in their `initialdir`, and no file is copied"


class Launch(NamedTuple):
    """Every path is absolute. `command[0]` is the program."""

    command: list[str]
    environment: dict[str, str]
    folder: str
    input: str
    output: str
    error: str


def launch_of(ad: Ad, context: Context) -> Launch:
    """Raises UnrunnableError."""

    def text(name: str) -> str:
        return string_attribute(ad, name, context) or ""

    refuse_unsupported(ad, context)
    folder = text("Iwd")
    if not os.path.isabs(folder):
        raise UnrunnableError("`Iwd` is not an absolute path", BAD_FOLDER)
    if not text("Cmd"):
        raise UnrunnableError("`Cmd` names no program")
    try:
        new_style = string_attribute(ad, "Arguments", context)
        arguments = (
            syntax.parse_arguments_v1(text("Args"))
            if new_style is None
            else syntax.parse_arguments_v2(new_style)
        )
        variables = syntax.parse_environment_v1(text("Env"), text("EnvDelim")[:1] or ";")
        variables |= syntax.parse_environment_v2(text("Environment"))
    except syntax.QuotingError as error:
        raise UnrunnableError(f"cannot split its arguments or environment: {error.message}") from None
    return Launch(
        [os.path.join(folder, text("Cmd")), *arguments],
        {name: value for name, value in variables.items() if value is not None},
        folder,
        *(os.path.join(folder, text(stream) or os.devnull) for stream in ("In", "Out", "Err")),
    )


def refuse_unsupported(ad: Ad, context: Context) -> None:
    for key in filter(ad.lines.__contains__, _UNSUPPORTED):
        if ad.text(key) not in ("undefined", "false", '""'):
            raise UnrunnableError(f"the embedded queue does not support {_UNSUPPORTED[key]}")
    # Unless told to transfer, HTCondor too leaves the files alone on a shared file system.
    insists = 'YES"' in ad.lines.get("shouldtransferfiles", "")
    if insists and string_attribute(ad, "TransferOutputRemaps", context):
        raise UnrunnableError("the embedded queue cannot follow `transfer_output_remaps`", help=_IN_PLACE)
    if "transferinput" not in ad.lines:
        return
    folder = string_attribute(ad, "Iwd", context) or "/"
    for entry in filter(
        None, map(str.strip, (string_attribute(ad, "TransferInput", context) or "").split(","))
    ):
        home = os.path.dirname(os.path.join(folder, entry))
        if url_scheme(entry) or (insists and os.path.normpath(home) != os.path.normpath(folder)):
            raise UnrunnableError(f"the embedded queue cannot transfer `{entry}`", help=_IN_PLACE)


def check_files(launch: Launch, ad: Ad) -> None:
    """Raises UnrunnableError for what would fail at the start. Nothing is created."""
    _require(launch.folder + "/.", os.X_OK, f"cannot enter {launch.folder}", BAD_FOLDER)
    # A program that is not to be transferred may exist only where the job runs.
    if constant(ad, "TransferExecutable") is not False:
        program = launch.command[0]
        _require(program, os.X_OK, f"cannot execute {program}", CANNOT_EXECUTE, is_file=True)
    _require(launch.input, os.R_OK, f"cannot read {launch.input}", CANNOT_OPEN_INPUT, is_file=True)
    for path in (launch.output, launch.error):
        check_writable(path)


def check_writable(path: str) -> None:
    exists = os.path.exists(path)
    target = path if exists else os.path.dirname(path) + "/."
    _require(target, os.W_OK, f"cannot write {path}", CANNOT_OPEN_OUTPUT, is_file=exists)


def _require(path: str, mode: int, problem: str, code: int, *, is_file: bool = False) -> None:
    if not os.access(path, mode):
        cause = errno.EACCES if os.path.exists(path) else errno.ENOENT
    elif is_file and os.path.isdir(path):
        cause = errno.EISDIR
    else:
        return
    raise UnrunnableError(f"{problem}: {os.strerror(cause)}", code, cause)
