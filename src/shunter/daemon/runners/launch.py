"""Work out from a job's ad what process to start, and refuse jobs that only HTCondor could run."""

import errno
import os
from collections.abc import Sequence
from typing import NamedTuple

from shunter.classad import environment as syntax
from shunter.classad.ad import Ad
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import string_attribute
from shunter.daemon.runners.runner import (
    BAD_FOLDER,
    CANNOT_EXECUTE,
    CANNOT_OPEN_INPUT,
    CANNOT_OPEN_OUTPUT,
    CANNOT_STAGE,
    UnrunnableError,
)
from shunter.daemon.runners.sandbox import inputs_of, remaps_of, sandbox_of
from shunter.diagnostics import ShunterError
from shunter.routing.remaps import remap, remap_table
from shunter.submit.host import url_scheme

# Ignoring these would run some other job than the one asked for.
_UNSUPPORTED = {
    "containerimage": "containers",
    "dockerimage": "containers",
    "singularityimage": "containers",
    "isnoopjob": "`noop_job`",
    "precmd": "`PreCmd`",
    "postcmd": "`PostCmd`",
    "outputdestination": "`output_destination`",
    "outputdirectory": "`output_directory`",
    "userlogusexml": "XML or JSON user logs",
    "successcheckpointexitcode": "`checkpoint_exit_code`",
    **dict.fromkeys(
        ("deferraltime", "cronminute", "cronhour", "crondayofmonth", "cronmonth", "crondayofweek"),
        "deferred starts",
    ),
}


class Launch(NamedTuple):
    """How to start a job's program, which is `command[0]`. Every path is absolute.

    The program runs in `scratch` if that is set, and otherwise in `folder`. The `staging` commands fill
    `scratch`.
    """

    command: list[str]
    environment: dict[str, str]
    folder: str
    input: str
    output: str
    error: str
    scratch: str = ""
    staging: Sequence[list[str]] = ()


def launch_of(ad: Ad, context: Context, run_name: str) -> Launch:
    """Work out from a job's ad how to start its program, without creating any file.

    Raises UnrunnableError if the job cannot start, as when a file that it needs cannot be opened.
    """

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
    program = os.path.join(folder, text("Cmd"))
    sandbox = sandbox_of(ad, context, run_name)
    try:
        written = [remap(sandbox.remaps, text(name)) if sandbox else text(name) for name in ("Out", "Err")]
    except ShunterError as error:
        raise UnrunnableError(error.message, CANNOT_OPEN_OUTPUT) from None
    stdin, stdout, stderr = (os.path.join(folder, path or os.devnull) for path in (text("In"), *written))
    environment = {name: value for name, value in variables.items() if value is not None}
    launch = Launch([program, *arguments], environment, folder, stdin, stdout, stderr)
    _require(folder + "/.", os.X_OK, f"cannot enter {folder}", BAD_FOLDER)
    # A program that is not to be transferred may exist only where the job runs.
    if is_here := ad.literal("TransferExecutable") is not False:
        mode = os.R_OK if sandbox else os.X_OK
        _require(program, mode, f"cannot execute {program}", CANNOT_EXECUTE, is_file=True)
    _require(launch.input, os.R_OK, f"cannot read {launch.input}", CANNOT_OPEN_INPUT, is_file=True)
    for path in (launch.output, launch.error):
        check_writable(path)
    if sandbox is None:
        return launch
    _require(folder, os.W_OK, f"cannot make a scratch folder in {folder}", BAD_FOLDER)
    for path in (os.path.join(folder, entry) for entry in sandbox.inputs):
        _require(path, os.R_OK, f"cannot read {path}", CANNOT_STAGE)
        if os.path.isdir(path) and f"{os.path.realpath(folder)}/".startswith(os.path.realpath(path) + "/"):
            problem = f"cannot transfer {path}, since the job's scratch folder lies within it"
            raise UnrunnableError(
                problem, CANNOT_STAGE, help="list the files, or use `should_transfer_files = NO`"
            )
    return launch._replace(
        command=[sandbox.copy_of(program) if is_here else program, *arguments],
        environment={"_CONDOR_SCRATCH_DIR": sandbox.folder} | launch.environment,
        scratch=sandbox.folder,
        staging=sandbox.staging(program if is_here else None),
    )


def refuse_unsupported(ad: Ad, context: Context) -> None:
    """Raise UnrunnableError if the job asks for a feature that the embedded queue lacks."""
    for key in filter(ad.keys().__contains__, _UNSUPPORTED):
        if ad.text(key) not in ("undefined", "false", '""'):
            raise UnrunnableError(f"the embedded queue does not support {_UNSUPPORTED[key]}")
    if "://" in f"{ad.text('TransferInput')} {ad.text('TransferOutputRemaps')}":
        for url in filter(
            url_scheme, [*inputs_of(ad, context), *remap_table(remaps_of(ad, context)).values()]
        ):
            raise UnrunnableError(f"the embedded queue cannot transfer `{url}`", help="it copies only files")


def check_writable(path: str) -> None:
    """Raise UnrunnableError unless the file can be written or created."""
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
    help = "`chmod +x` it" if is_file and (mode, cause) == (os.X_OK, errno.EACCES) else ""
    raise UnrunnableError(f"{problem}: {os.strerror(cause)}", code, cause, help)
