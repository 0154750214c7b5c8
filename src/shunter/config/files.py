"""Get the text of a file, of a command's output, or of an `include` line."""

import io
import os
import re
from collections.abc import Mapping
from contextvars import ContextVar

from shunter.classad.formats.damage import RICH_TEXT
from shunter.config.errors import ConfigError, excerpt
from shunter.config.limits import MAX_COMMAND_SECONDS, MAX_FILE_SIZE
from shunter.config.macros import MacroScope, expand
from shunter.config.syntax import Line
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, ShunterError, Span

# By real path, texts to read in place of the files: `check` tries its repairs before it writes them.
DRAFTS: ContextVar[Mapping[str, str]] = ContextVar("drafts")


def clean_source(text: str, file: str, findings: list[Finding]) -> SourceText:
    """`text` as a clean file would read. Characters that HTCondor would trip over go to `findings`."""
    if len(text) > MAX_FILE_SIZE:
        raise ConfigError(f"`{file}` is over {MAX_FILE_SIZE:,} characters long", rule="limit", file=file)
    if text.startswith(RICH_TEXT):
        raise ConfigError(
            f"`{file}` is saved as rich text",
            None,
            "save it as plain text",
            rule="pasted-characters",
            file=file,
        )
    if not text.isascii() or "\0" in text:
        from shunter.config.pasted import tidy

        text = tidy(text, file, findings)
    source = SourceText.of(text, file)
    if "&" in text and re.search(r"&#?\w{2,4};", text):
        from shunter.config.pasted import web_escapes

        findings += filter(None, [web_escapes(source)])
    return source


def read_source(path: str, findings: list[Finding], named_at: Span | None = None) -> SourceText:
    if (drafts := DRAFTS.get(None)) and (draft := drafts.get(os.path.realpath(path))) is not None:
        return clean_source(io.StringIO(draft, newline=None).read(), path, findings)
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            text = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise ConfigError(f"cannot read `{path}`: {error.strerror}", named_at, rule="missing-file") from None
    return clean_source(text, path, findings)


def run_command(command: str, allowed: bool, named_at: Span | None) -> tuple[str, int]:
    """The output and exit status of a command, which no shell reads."""
    if not allowed:
        raise ConfigError(
            f"this line would run the command {excerpt(command)}",
            named_at,
            "commands run only for the installed configuration, or with `--allow-commands`",
            rule="command-not-allowed",
        )
    import subprocess
    import tempfile

    from shunter.classad.environment import is_v2_quoted, parse_arguments_v1, parse_arguments_v2, unquote_v2

    # A file takes the output so that an endless one cannot fill the memory.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="surrogateescape") as output:
        try:
            quoted = is_v2_quoted(command)
            arguments = parse_arguments_v2(unquote_v2(command)) if quoted else parse_arguments_v1(command)
            done = subprocess.run(
                arguments or [""],
                stdin=subprocess.DEVNULL,
                stdout=output,
                timeout=MAX_COMMAND_SECONDS,
                check=False,
            )
        except (OSError, ShunterError, subprocess.TimeoutExpired) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise ConfigError(f"cannot run {excerpt(command)}: {reason}", named_at, rule="command") from None
        output.seek(0)
        return output.read(MAX_FILE_SIZE + 1), done.returncode


def piped_command(source: str, named_at: Span | None) -> str | None:
    """The command in `command |`; None for a file name."""
    if "|" not in source:
        return None
    if not source.endswith("|"):
        raise ConfigError(f"the `|` in {excerpt(source)} must come last", named_at, rule="command")
    return source.rstrip("| ")


def read_include(
    line: Line, scope: MacroScope, findings: list[Finding], allow_commands: bool = False
) -> SourceText | None:
    """What `include [ifexist] [command [into FILE]] : source` names; None if it may be missing and is."""
    words = line.name.text.split()
    optional = words[:1] in (["ifexist"], ["ifexists"])
    span = line.value.span()
    source = expand(line.value.text, scope)
    command = piped_command(source, span)
    saved = ""
    match words[optional:]:
        case []:
            pass
        case ["command" | "output"]:
            command = command or source
        case ["command" | "output", "into", file]:
            saved = expand(file, scope)
            source, command = saved, None if os.path.exists(saved) else command or source
        case _:
            help = "write `include [ifexist] [command [into FILE]] : source`"
            raise ConfigError(f"`include` does not take {excerpt(line.name.text)}", line.name.span(), help)
    try:
        if command is None:
            return read_source(source, findings, span)
        output, status = run_command(command, allow_commands, span)
        if saved:
            check_status(command, status, span)
            with open(saved, "w", encoding="utf-8", errors="surrogateescape") as copy:
                copy.write(output)
        return clean_source(output, f"{command} |", findings)
    except ConfigError as error:
        if optional and error.rule in ("missing-file", "command"):
            return None
        raise


def check_status(command: str, status: int, named_at: Span | None) -> None:
    if status:
        raise ConfigError(f"{excerpt(command)} failed with status {status}", named_at, rule="command")
