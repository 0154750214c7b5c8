"""Get the text of a file, of a command's output, or of an `include` line."""

import re
from collections.abc import Iterator

from shunter.config.errors import ConfigError, excerpt
from shunter.config.macros import expand
from shunter.config.scope import MacroScope
from shunter.config.syntax import Line
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, ShunterError, Span, warning
from shunter.sources import MAX_FILE_SIZE, Sources
from shunter.text import RICH_TEXT


def clean_source(text: str, file: str, findings: list[Finding]) -> SourceText:
    """Prepare a file's text for parsing: normalise line ends and odd spaces, and drop a byte order mark.

    Warnings about characters that HTCondor would misread are added to `findings`. Raises ConfigError if the
    file is too long or is not plain text.
    """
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
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii() or "\0" in text:
        from shunter.config.pasted import tidy

        text = tidy(text, file, findings)
    source = SourceText.of(text, file)
    if "&" in text and re.search(r"&#?\w{2,4};", text):
        from shunter.config.pasted import web_escapes

        findings += filter(None, [web_escapes(source)])
    return source


def read_source(
    sources: Sources, path: str, findings: list[Finding], named_at: Span | None = None
) -> SourceText:
    """Read a file and prepare it for parsing with `clean_source`, adding any warnings to `findings`.

    If it cannot be read, raises ConfigError at `named_at`, the position that named the file.
    """
    try:
        text = sources.read(path)
    except OSError as error:
        message = f"cannot read `{path}`: {error.strerror}"
        raise ConfigError(message, named_at, rule="missing-file", file=path) from error
    return clean_source(text, path, findings)


def read_files(sources: Sources, path: str, findings: list[Finding]) -> Iterator[tuple[str, str]]:
    """Yield (path, text) for the file at `path`, or for each file in that folder.

    Line ends and odd spaces are normalised, and warnings about pasted characters are added to `findings`.
    """
    path = sources.locate(path)
    for file in filter(sources.is_file, sources.files_in(path)) if sources.is_folder(path) else [path]:
        yield file, read_source(sources, file, findings).text


def run_command(sources: Sources, command: str, allowed: bool, named_at: Span | None) -> tuple[str, int]:
    """Run a command that a configuration names, without a shell, and return its output and exit status.

    Raises ConfigError at `named_at` if `allowed` is false or the command cannot be started.
    """
    if not allowed:
        raise ConfigError(
            f"this line would run the command {excerpt(command)}",
            named_at,
            "commands run only for the installed configuration, or with `--allow-commands`",
            rule="command-not-allowed",
        )
    try:
        return sources.run(command_arguments(command))
    except (OSError, ShunterError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise ConfigError(f"cannot run {excerpt(command)}: {reason}", named_at, rule="command") from None


def command_arguments(command: str) -> list[str]:
    """Split a command into its program and arguments, in either of HTCondor's two syntaxes."""
    from shunter.classad.environment import is_v2_quoted, parse_arguments_v1, parse_arguments_v2, unquote_v2

    quoted = is_v2_quoted(command)
    return (parse_arguments_v2(unquote_v2(command)) if quoted else parse_arguments_v1(command)) or [""]


def piped_command(source: str, named_at: Span | None) -> str | None:
    """Return the command if a configuration source has the form `command |`, or None for a file name."""
    if "|" not in source:
        return None
    if not source.endswith("|"):
        raise ConfigError(f"the `|` in {excerpt(source)} must come last", named_at, rule="command")
    return source.rstrip("| ")


def read_include(
    sources: Sources, line: Line, scope: MacroScope, findings: list[Finding], allow_commands: bool = False
) -> SourceText | None:
    """Read the file, or run the command, that an `include` line names, and return its text.

    Returns None if the line says `ifexist` and the source is missing.
    """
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
            source, command = saved, None if sources.exists(sources.locate(saved)) else command or source
        case _:
            help = "write `include [ifexist] [command [into FILE]] : source`"
            raise ConfigError(f"`include` does not take {excerpt(line.name.text)}", line.name.span(), help)
    try:
        if command is None:
            return read_source(sources, sources.locate(source), findings, span)
        output, status = run_command(sources, command, allow_commands, span)
        if saved:
            check_status(command, status, span)
            _save_output(sources, sources.locate(saved), output, line.name.span())
        elif status and not optional:
            message = f"{excerpt(command)} failed with status {status}, so settings may be missing"
            notes = ("HTCondor goes on with whatever it printed",)
            findings.append(warning("command", message, span, notes=notes))
        return clean_source(output, f"{command} |", findings)
    except ConfigError as error:
        if optional and error.rule in ("missing-file", "command"):
            return None
        raise


def _save_output(sources: Sources, path: str, output: str, named_at: Span) -> None:
    try:
        sources.write(path, output)
    except OSError as error:
        raise ConfigError(f"cannot write `{path}`: {error.strerror}", named_at, rule="command") from None


def check_status(command: str, status: int, named_at: Span | None) -> None:
    """Raise ConfigError if a command's exit status shows that it failed."""
    if status:
        raise ConfigError(f"{excerpt(command)} failed with status {status}", named_at, rule="command")
