"""Explain the lines of a submit file that had no effect on any job."""

from collections.abc import Iterable, Iterator

from shunter.diagnostics import Finding, warning
from shunter.submit import command_table
from shunter.submit.variables import Variables
from shunter.text import closest, counted

# A file with more strays than this is not helped by a warning for each.
_MOST_WARNINGS = 50
# DAGMan defines the first four for every node; the rest tune the warnings of `condor_submit`.
_EXPECTED = ("dag_status", "failed_count", "job", "retry")
_EXPECTED_PREFIXES = ("submitwarn", "submitfail", "submit_warn", "submit_fail")
_MISNAMED = {"request_gpu_memory": "gpus_minimum_memory", "request_gpus_memory": "gpus_minimum_memory"}


def unused_lines(variables: Variables, names: Iterable[str]) -> Iterator[Finding]:
    """A warning, with the likely reason, for each of these variables that nothing read."""
    unused = [
        name
        for name in names
        if name not in variables.used
        and name not in command_table.WITHOUT_ATTRIBUTE
        and name not in _EXPECTED
        and not name.startswith(_EXPECTED_PREFIXES)
        and ("." not in name or name.startswith(command_table.UNSUPPORTED_PREFIXES))
    ]
    for name in unused[:_MOST_WARNINGS]:
        rule, message, help = _explain(name, variables)
        yield warning(rule, f"`{variables.written(name)}` {message}", variables.span(name), help)
    if rest := unused[_MOST_WARNINGS:]:
        message = f"{counted(len(rest), 'more line')} without effect, from this one on"
        yield warning("unused-line", message, variables.span(rest[0]))


def _explain(name: str, variables: Variables) -> tuple[str, str, str]:
    if name.startswith(command_table.UNSUPPORTED_PREFIXES):
        return "unsupported-command", "is not supported by Shunter, so the ad lacks what it sets", ""
    for command, (attribute, kind, spellings) in command_table.COMMANDS.items():
        if name not in spellings:
            continue
        if (change := command_table.ADDED_BY.get(command)) and not variables.release.has(change):
            return (
                "no-effect",
                f"is no command in HTCondor {variables.release}",
                f"it came with {change.since}",
            )
        if winner := next((other for other in spellings if other in variables.used), None):
            return "no-effect", f"has no effect beside `{variables.written(winner)}`", "keep only one"
        if command in command_table.GRID:
            value = (variables.lookup(name) or "")[:100].strip('"')
            value = f'"{value}"' if kind == "string" else value
            help = f"for a job that is to be routed, write `+{attribute} = {value}`"
            return "no-effect", "has no effect outside the grid universe", help
        if command in command_table.GPU:
            return "no-effect", "has no effect in a job that requests no GPU", "add `request_gpus = 1`"
        if command in command_table.VM:
            return "no-effect", "has no effect outside the vm universe, or without `vm_networking`", ""
        return "no-effect", "has no effect on this job", ""
    meant = closest(_MISNAMED.get(name, name), command_table.COMMANDS)
    help = f"did you mean `{meant}`?" if meant else f"to set an attribute, write `+{variables.written(name)}`"
    return "unused-line", "is not a command, and nothing refers to it", help
