"""The process to start: its program, arguments, environment, standard files, credentials and signals."""

import os
import re
from functools import partial

from shunter.classad import environment as syntax
from shunter.config.numbers import whole_number
from shunter.config.syntax import list_items
from shunter.release import Change
from shunter.submit.command_table import COMMANDS
from shunter.submit.host import absolute
from shunter.submit.step_context import ANY_CURLY_QUOTE, STRAIGHTEN, StepContext

NULL_FILE = "/dev/null"
_INHERITED = "inherited environment"
# The reference's numbers are Linux's, whatever this machine uses.
_SIGNALS = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP"
_SIGNALS += " TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
_REFUSED_SIGNALS = ("SIGSTKFLT", "SIGVTALRM", "SIGPWR")


def working_directory(job: StepContext) -> None:
    """Set Iwd, the job's working directory, from `initialdir` or else the submit folder."""
    start = job.submitter.folder
    job.variables.set_directory(start)
    job.variables.set_directory(folder := absolute(start, job.text("initialdir") or start))
    job.set("Iwd", folder)


def executable(job: StepContext) -> None:
    """Set Cmd from `executable` or `shell`."""
    if job.text("shell"):
        job.set("Cmd", "/bin/sh")
        job.set("TransferExecutable", False)
        return
    name = job.text("executable")
    if not name and job.has("Cmd"):
        return
    if not name and not job.wrapper:
        raise job.error("executable", "the job has no `executable`", "set it before the `queue` line")
    # HTCondor looks only at the first letter here.
    if job.text("transfer_executable")[:1] in ("f", "F") or job.universe == "vm" or not name:
        job.set("TransferExecutable", False)
        job.set("Cmd", name)
    else:
        job.set("Cmd", absolute(job.submitter.folder, name))


def arguments(job: StepContext) -> None:
    """Set Arguments, or Args if the file uses the old syntax."""
    if script := job.text("shell"):
        job.set("Arguments", syntax.format_arguments_v2(["-c", script]))
        return
    is_new_syntax, text = _argument_list(job, "arguments", given := job.quotable("arguments"))
    if given or not (job.has("Args") or job.has("Arguments")):
        if job.universe == "java" and not text:
            raise job.error("universe", "a Java job needs its class as the first of its `arguments`")
        job.set("Arguments" if is_new_syntax else "Args", text)


def java_arguments(job: StepContext) -> None:
    """Set the arguments of the Java virtual machine."""
    is_new_syntax, text = _argument_list(job, "java_vm_args", job.quotable("java_vm_args"))
    if text:
        job.set("JavaVMArguments" if is_new_syntax else "JavaVMArgs", text)


def _argument_list(job: StepContext, command: str, text: str) -> tuple[bool, str]:
    """Whether a command's value, `text`, is in the new syntax, and how the ad spells it."""
    if not text:
        return True, ""
    try:
        if syntax.is_v2_quoted(text):
            return True, syntax.format_arguments_v2(syntax.parse_arguments_v2(_unquote(job, command, text)))
        return False, " ".join(syntax.parse_arguments_v1(syntax.unescape_v1(text)))
    except syntax.QuotingError as error:
        raise job.error(command, f"cannot split `{command}`: {error.message}", error.help) from None


def _unquote(job: StepContext, command: str, text: str) -> str:
    if not text.isascii() and any(quote in text for quote in ANY_CURLY_QUOTE):
        job.warn("curly-quote", command, f"curly quotes group no words in `{command}`", STRAIGHTEN)
    return syntax.unquote_v2(text)


def environment(job: StepContext) -> None:
    """Set the job's Environment attribute, or Env if the file gives an unquoted `env` command.

    After a file's first job, `environment` adds to the variables inherited from that job, and `getenv` has no
    effect without `environment`.
    """
    text, follows_another = job.quotable("environment"), job.has("ProcId")
    if follows_another and not text:
        return
    # Beside the job's own variables, HTCondor leaves out those that the old syntax could not hold.
    variables: dict[str, str | None] = {
        name: value
        for name, _, value in (entry.partition("=") for entry in job.noted(_INHERITED))
        if not (text and ";" in value)
    }
    try:
        if job.has("Environment"):
            variables |= syntax.parse_environment_v2(job.string("Environment"))
        else:
            variables |= syntax.parse_environment_v1(job.string("Env"))
        if syntax.is_v2_quoted(text):
            variables |= syntax.parse_environment_v2(_unquote(job, "environment", text))
        else:
            variables |= syntax.parse_environment_v1(text)
    except syntax.QuotingError as error:
        raise job.error("environment", f"cannot split `environment`: {error.message}", error.help) from None
    wants_old = job.variables.expanded(("env",))[:1] not in ("", '"')
    if wants_old or job.has("Env"):
        entries = [name if value is None else f"{name}={value}" for name, value in sorted(variables.items())]
        job.set("Env", ";".join(entries))
        job.set("EnvDelim", ";")
    if not wants_old or job.has("Environment"):
        job.set("Environment", syntax.format_environment_v2(variables))


def inherited_environment(job: StepContext) -> None:
    """Select the submitter's environment variables that `getenv` asks for, and save them for later steps."""
    text = job.text("getenv")
    everything = whole_number(text) if text else 0
    patterns = [] if everything is not None else list_items(text.lower().replace(";", " "))
    wanted = [pattern for pattern in patterns if pattern[0] != "!"] or ["*"]
    unwanted = [pattern[1:] for pattern in patterns if pattern[0] == "!"]
    fits = partial(_fits, is_anchored=job.release.has(Change.WILDCARDS_ANCHORED))
    candidates = {} if everything == 0 else os.environ
    job.note(
        _INHERITED,
        [
            f"{name}={value}"
            for name, value in candidates.items()
            if fits(name.lower(), wanted) and not fits(name.lower(), unwanted) and "\n" not in value
        ],
    )


def _fits(name: str, patterns: list[str], is_anchored: bool) -> bool:
    """Unless `is_anchored`, what follows a `*` may stand anywhere in the rest of the name."""
    for pattern in patterns:
        start, star, end = pattern.partition("*")
        rest = name[len(start) :]
        ends = rest.endswith(end) if is_anchored and not end.endswith("*") else end.rstrip("*") in rest
        if name.startswith(start) and (ends if star else not rest):
            return True
    return False


def standard_file_default(command: str, job: StepContext) -> None:
    """Note whether the ad so far forbids sending the `input`, `output` or `error` file.

    HTCondor evaluates this before it sets the file's name, which the expression may read.
    """
    is_kept = job.value(f"Transfer{COMMANDS[command].attribute}") is False
    job.note(f"unsent {command}", (command,) if is_kept else ())


def standard_file(command: str, job: StepContext) -> None:
    """Set the name of the `input`, `output` or `error` file."""
    attribute, name = COMMANDS[command].attribute, job.text(command)
    is_null = False
    if name or not job.has(attribute):
        is_null = name in ("", NULL_FILE)
        if job.universe == "vm" and not is_null:
            raise job.error(command, f"a virtual machine cannot have an `{command}` file")
        job.set(attribute, name or NULL_FILE)
    job.note(f"null {command}", (NULL_FILE,) if is_null else ())


def standard_file_transfer(command: str, job: StepContext) -> None:
    """Set whether the `input`, `output` or `error` file is sent or streamed.

    It is a step of its own because the file's name changes from job to job, and this seldom does.
    """
    attribute = COMMANDS[command].attribute
    transfers_now = not job.noted(f"unsent {command}")
    transfers = job.boolean(f"transfer_{command}")
    transfers = transfers_now if transfers is None else transfers
    streams = job.boolean(f"stream_{command}")
    if job.noted(f"null {command}"):
        transfers = False
    if transfers:
        job.set(f"Stream{attribute}", job.value(f"Stream{attribute}") is True if streams is None else streams)
    if not transfers or not transfers_now:
        job.set(f"Transfer{attribute}", transfers)


def credentials(job: StepContext) -> None:
    """Set x509userproxy and ScitokensFile to the paths of the job's proxy and token. Neither file is read."""
    wants_proxy = job.boolean("use_x509userproxy")
    if not job.apply("x509userproxy") and wants_proxy:
        proxy = os.environ.get("X509_USER_PROXY") or f"/tmp/x509up_u{os.getuid()}"
        job.set("x509userproxy", job.path(proxy))
    own = job.text("scitokens_file")
    token = own or os.environ.get("BEARER_TOKEN_FILE", "")
    wanted = bool(token) if job.text("use_scitokens").lower() == "auto" else job.boolean("use_scitokens")
    if wanted and not token:
        raise job.error("use_scitokens", "the job has no token", "set `scitokens_file` or BEARER_TOKEN_FILE")
    if wanted or (own and wanted is None):
        job.set("ScitokensFile", job.path(token))


def oauth_services(job: StepContext) -> None:
    """Set OAuthServicesNeeded from `use_oauth_services`.

    A service with named tokens, as in `box_oauth_permissions_<handle>`, is listed as `box*<handle>` for each.
    """
    services = {name.lower(): name for name in reversed(list_items(job.text("use_oauth_services")))}
    if not services:
        return
    needed, with_handles = {}, set()
    for name in job.variables:
        found = re.fullmatch(
            r"(?i)(.+?)_oauth_(?:permissions|resource|options)(?:.(.*))?", job.variables.written(name)
        )
        if found and found[1].lower() in services:
            job.text(name)
            entry = found[1] if found[2] is None else f"{found[1]}*{found[2]}"
            needed[entry.lower()] = entry
            with_handles.add(found[1].lower())
    needed |= {key: name for key, name in services.items() if key not in with_handles}
    job.set("OAuthServicesNeeded", ",".join(needed[key] for key in sorted(needed)))


def signals(job: StepContext) -> None:
    """Set the signals that stop the job."""
    known = [f"SIG{name}" for name in _SIGNALS.split()]
    for command in ("kill_sig", "remove_kill_sig", "hold_kill_sig"):
        text = job.text(command)
        if not text and command == "kill_sig" and job.universe != "vanilla":
            text = "SIGTERM"
        if text:
            name = {str(number): name for number, name in enumerate(known, 1)}.get(text, text.upper())
            if name not in known or name in _REFUSED_SIGNALS:
                raise job.error(command, f"unknown signal `{text}`", "give a number, or a name like SIGTERM")
            job.set(COMMANDS[command].attribute, name)
