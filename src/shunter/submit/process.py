"""The process to start: its program, arguments, environment, standard files, credentials and signals."""

import os
import re

from shunter.classad import environment as syntax
from shunter.config.numbers import whole_number
from shunter.config.syntax import list_items
from shunter.submit.commands import COMMANDS
from shunter.submit.draft import ANY_CURLY_QUOTE, STRAIGHTEN, Draft
from shunter.submit.host import absolute
from shunter.submit.marks import MARK

NULL_FILE = "/dev/null"
_INHERITED = "inherited environment"
# The reference's numbers are Linux's, whatever this machine uses.
_SIGNALS = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP"
_SIGNALS += " TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
_REFUSED_SIGNALS = ("SIGSTKFLT", "SIGVTALRM", "SIGPWR")


def working_directory(draft: Draft) -> None:
    start = draft.submitter.folder
    draft.variables.set_directory(start)
    draft.variables.set_directory(folder := absolute(start, draft.text("initialdir") or start))
    draft.set("Iwd", folder)


def executable(draft: Draft) -> None:
    if draft.carried("shell"):
        draft.set("Cmd", "/bin/sh")
        draft.set("TransferExecutable", False)
        return
    name = draft.text("executable")
    if not name and draft.has("Cmd"):
        return
    if not name and not draft.wrapper:
        raise draft.error("executable", "the job has no `executable`", "set it before the `queue` line")
    # HTCondor looks only at the first letter here.
    if draft.text("transfer_executable")[:1] in ("f", "F") or draft.universe == "vm" or not name:
        draft.set("TransferExecutable", False)
        draft.set("Cmd", name)
    else:
        draft.set("Cmd", absolute(draft.submitter.folder, name))


def arguments(draft: Draft) -> None:
    if script := draft.carried("shell"):
        draft.set("Arguments", syntax.format_arguments_v2(["-c", script]))
        return
    is_new_syntax, text = _argument_list(draft, "arguments")
    if draft.carried("arguments") or not (draft.has("Args") or draft.has("Arguments")):
        if draft.universe == "java" and not text:
            raise draft.error("universe", "a Java job needs its class as the first of its `arguments`")
        draft.set("Arguments" if is_new_syntax else "Args", text)


def java_arguments(draft: Draft) -> None:
    is_new_syntax, text = _argument_list(draft, "java_vm_args")
    if text:
        draft.set("JavaVMArguments" if is_new_syntax else "JavaVMArgs", text)


def _argument_list(draft: Draft, command: str) -> tuple[bool, str]:
    """Whether the list is in the new syntax, and how the ad spells it."""
    text = draft.straight(command)
    if not text:
        return True, ""
    try:
        if syntax.is_v2_quoted(text):
            return True, syntax.format_arguments_v2(syntax.parse_arguments_v2(_unquote(draft, command, text)))
        return False, syntax.format_arguments_v1(syntax.parse_arguments_v1(syntax.unescape_v1(text)))
    except syntax.QuotingError as error:
        raise draft.error(command, f"cannot split `{command}`: {error.message}", error.help) from None


def _unquote(draft: Draft, command: str, text: str) -> str:
    if not text.isascii() and any(quote in text for quote in ANY_CURLY_QUOTE):
        draft.warn("curly-quote", command, f"curly quotes group no words in `{command}`", STRAIGHTEN)
    return syntax.unquote_v2(text)


def environment(draft: Draft) -> None:
    """After the first job, `environment` adds to that job's variables, and `getenv` alone does nothing."""
    text, follows_another = draft.straight("environment"), draft.has("ProcId")
    if follows_another and not text:
        return
    # Beside the job's own variables, HTCondor leaves out those that the old syntax could not hold.
    variables: dict[str, str | None] = {
        name: value
        for name, _, value in (entry.partition("=") for entry in draft.noted(_INHERITED))
        if not (text and ";" in value)
    }
    try:
        if draft.has("Environment"):
            variables |= syntax.parse_environment_v2(draft.string("Environment"))
        else:
            variables |= syntax.parse_environment_v1(draft.string("Env"))
        if syntax.is_v2_quoted(text):
            variables |= syntax.parse_environment_v2(_unquote(draft, "environment", text))
        else:
            variables |= syntax.parse_environment_v1(text)
    except syntax.QuotingError as error:
        raise draft.error("environment", f"cannot split `environment`: {error.message}", error.help) from None
    # Names decide the order, and a leading punctuation mark is the old syntax's delimiter.
    draft.depends_on(" ".join(variables) if text[:1] == '"' or text[:1].isalpha() else text)
    wants_old = draft.variables.expanded(("env",))[:1] not in ("", '"')
    if wants_old or draft.has("Env"):
        entries = [name if value is None else f"{name}={value}" for name, value in sorted(variables.items())]
        draft.set("Env", ";".join(entries))
        draft.set("EnvDelim", ";")
    if not wants_old or draft.has("Environment"):
        draft.set("Environment", syntax.format_environment_v2(variables))


def inherited_environment(draft: Draft) -> None:
    """The submitter's variables that `getenv` picks: all, or those that fit its patterns."""
    text = draft.text("getenv")
    everything = whole_number(text) if text else 0
    patterns = [] if everything is not None else list_items(text.lower().replace(";", " "))
    wanted = [pattern for pattern in patterns if pattern[0] != "!"] or ["*"]
    unwanted = [pattern[1:] for pattern in patterns if pattern[0] == "!"]
    candidates = {} if everything == 0 else os.environ
    draft.note(
        _INHERITED,
        [
            f"{name}={value}"
            for name, value in candidates.items()
            if _fits(name.lower(), wanted) and not _fits(name.lower(), unwanted) and "\n" not in value
        ],
    )


def _fits(name: str, patterns: list[str]) -> bool:
    """In HTCondor, what follows a `*` may stand anywhere in the rest of the name."""
    for pattern in patterns:
        start, star, rest = pattern.partition("*")
        if name.startswith(start) and (rest.rstrip("*") in name[len(start) :] if star else name == start):
            return True
    return False


def standard_file(command: str, draft: Draft) -> None:
    attribute = COMMANDS[command].attribute
    transfers_now = draft.value(f"Transfer{attribute}") is not False
    transfers = draft.boolean(f"transfer_{command}")
    transfers = transfers_now if transfers is None else transfers
    streams = draft.boolean(f"stream_{command}")
    name = draft.carried(command)
    if draft.marks and all(part in NULL_FILE for part in re.split(MARK, name)[::2]):
        draft.depends_on(name)
    if name or not draft.has(attribute):
        if name in ("", NULL_FILE):
            transfers = False
        elif draft.universe == "vm":
            raise draft.error(command, f"a virtual machine cannot have an `{command}` file")
        draft.set(attribute, name or NULL_FILE)
    if transfers:
        draft.set(
            f"Stream{attribute}", draft.value(f"Stream{attribute}") is True if streams is None else streams
        )
    if not transfers or not transfers_now:
        draft.set(f"Transfer{attribute}", transfers)


def credentials(draft: Draft) -> None:
    """Only the files' names: the schedd is the one to read them."""
    wants_proxy = draft.boolean("use_x509userproxy")
    if not draft.apply("x509userproxy") and wants_proxy:
        proxy = os.environ.get("X509_USER_PROXY") or f"/tmp/x509up_u{os.getuid()}"
        draft.set("x509userproxy", draft.path(proxy))
    own = draft.text("scitokens_file")
    token = own or os.environ.get("BEARER_TOKEN_FILE", "")
    wanted = bool(token) if draft.text("use_scitokens").lower() == "auto" else draft.boolean("use_scitokens")
    if wanted and not token:
        raise draft.error(
            "use_scitokens", "the job has no token", "set `scitokens_file` or BEARER_TOKEN_FILE"
        )
    if wanted or (own and wanted is None):
        draft.set("ScitokensFile", draft.path(token))


def oauth_services(draft: Draft) -> None:
    """A service is listed once for each handle that the file gives it, as `service*handle`."""
    services = {name.lower(): name for name in reversed(list_items(draft.text("use_oauth_services")))}
    if not services:
        return
    needed, with_handles = {}, set()
    for name in draft.variables:
        found = re.fullmatch(
            r"(?i)(.+?)_oauth_(?:permissions|resource|options)(?:.(.*))?", draft.variables.written(name)
        )
        if found and found[1].lower() in services:
            draft.text(name)
            entry = found[1] if found[2] is None else f"{found[1]}*{found[2]}"
            needed[entry.lower()] = entry
            with_handles.add(found[1].lower())
    needed |= {key: name for key, name in services.items() if key not in with_handles}
    draft.set("OAuthServicesNeeded", ",".join(needed[key] for key in sorted(needed)))


def signals(draft: Draft) -> None:
    known = [f"SIG{name}" for name in _SIGNALS.split()]
    for command in ("kill_sig", "remove_kill_sig", "hold_kill_sig"):
        text = draft.text(command)
        if not text and command == "kill_sig" and draft.universe != "vanilla":
            text = "SIGTERM"
        if text:
            name = {str(number): name for number, name in enumerate(known, 1)}.get(text, text.upper())
            if name not in known or name in _REFUSED_SIGNALS:
                raise draft.error(
                    command, f"unknown signal `{text}`", "give a number, or a name like SIGTERM"
                )
            draft.set(COMMANDS[command].attribute, name)
