"""Warn of values that `condor_submit` accepts, but that are unlikely to mean what their author meant."""

import re
from collections.abc import Iterator

from shunter.classad.ad import AdView
from shunter.config.errors import excerpt
from shunter.submit.command_table import COMMANDS
from shunter.submit.variables import ATTRIBUTE_PREFIX
from shunter.text import INVISIBLE, ODD_SPACES, describe_character

# A message and its help.
Hint = tuple[str, str]

_COMMAND_OF = {
    spelling: name for name, command in reversed(COMMANDS.items()) for spelling in command.spellings
}
_STRING = r'"(?:[^"\\]|\\.)*+"'
_VISIBLE_SPACE = f"(?![{INVISIBLE}])[{ODD_SPACES}]"
# For a number without a unit: its unit, and the range in which that unit was probably meant.
_SIZES = {"request_memory": ("MB", 33, 2_000_000), "request_disk": ("KB", 10_240, 10**11)}
_NAMES_WITHOUT_QUOTES = (
    *("executable", "input", "output", "error", "log", "initialdir", "x509userproxy", "scitokens_file"),
    *("accounting_group", "accounting_group_user", "batch_queue", "batch_project", "project_name"),
)
_CONDITIONS = (
    *("requirements", "rank", "require_gpus", "leave_in_queue", "on_exit_hold", "on_exit_remove"),
    *("periodic_hold", "periodic_release", "periodic_remove", "periodic_vacate"),
)
_NUMBERS = r"(?i)xcount|maxmemory|maxwalltime|batchruntime|request(?:cpus|gpus|memory|disk)"
# Attributes that a job may well refer to, and that lack the inner capital of most.
_PLAIN_ATTRIBUTES = (
    r"(?i)owner|user|cpus|gpus|memory|disk|machine|name|arch|true|false|undefined|error|(?:my|target)\..*"
)
_BARE_COMPARISON = r"(?i)\b(?:OpSys\w*|Arch|Machine)\s*(?:[=!]=|=[?!]=)\s*([a-z][\w.-]*+)(?!\s*\()"


def value_hints(name: str, text: str, job: AdView) -> Iterator[Hint]:
    """Yield (message, help) for each likely mistake in a submit file's `name = text`.

    `name` is in lower case, `text` has its macros expanded, and `job` is the ad that the file produced.
    """
    if name.startswith(ATTRIBUTE_PREFIX):
        yield from _attribute_hints(job.spelling(name.removeprefix(ATTRIBUTE_PREFIX)), text, job)
    elif (command := _COMMAND_OF.get(name)) in _SIZES:
        yield from _size_hints(command or "", text)
    elif command in _CONDITIONS:
        yield from _condition_hints(name, text, job)
    elif command in _NAMES_WITHOUT_QUOTES and re.fullmatch(r"([\"']).*\1", text):
        yield f"the quotes are part of the value of `{name}`", "remove them"
    elif command in ("request_cpus", "request_gpus") and re.fullmatch(r"\d*\.\d*[1-9]\d*", text):
        yield f"`{name}` is a fraction, and slots have whole ones", "write a whole number"
    elif command in ("arguments", "environment") and (odd := re.search(_VISIBLE_SPACE, text)):
        message = f"the {describe_character(odd[0])} in `{name}` separates no words"
        yield message, "replace it with a plain space, unless it is meant"
    elif command == "arguments" and re.match(r"(?!\").*?(?<!\S)'[^']*\s[^']*'", text[:1000]):
        yield "single quotes group no words here", "put the whole value in double quotes: \"'a b' c\""
    elif command in ("transfer_input_files", "transfer_output_files") and re.search(
        r"\.\w{1,4} +[\w./]", text
    ):
        yield f"spaces do not separate the names in `{name}`", "put commas between them"


def _size_hints(command: str, text: str) -> Iterator[Hint]:
    unit, least, too_many = _SIZES[command]
    if re.fullmatch(r"\d{1,18}(?:\.\d{1,9})?", text) and not least <= float(text) < too_many and float(text):
        meant = "GB" if float(text) < 256 else "MB" if float(text) < least else "KB"
        help = f"give the unit that you mean, as in `{text}{meant}`" if meant != unit else "give a unit"
        yield f"a number without a unit is in {unit}, so the job asks for {text} {unit}", help


def _condition_hints(name: str, text: str, job: AdView) -> Iterator[Hint]:
    code = re.sub(_STRING, '""', text)
    if code == '""':
        yield f"`{name}` is a string, which is neither true nor false", "remove the quotes around it"
    yield from _single_quote_hints(code)
    bare = re.search(_BARE_COMPARISON, code)
    if (
        bare
        and bare[1] not in job
        and (bare[1].isupper() or _is_word(bare[1]))
        and not _is_attribute(bare[1])
    ):
        yield f"{excerpt(bare[1])} is read as an attribute, and not as text", f'write `"{bare[1]}"`'
    for resource in ("Memory", "Disk") if name == "requirements" else ():
        tested = re.search(
            rf"(?i)(?<![\w.])(?:target\.)?{resource}\s*>=?\s*(\d{{1,15}})(?![\d.]|\s*[*/])", code
        )
        asked = job.integer(f"Request{resource}")
        if tested and (asked is None or asked < int(tested[1])):
            help = f"to get that much, write `request_{resource.lower()} = {tested[1]}`"
            yield f"testing `{resource}` picks a machine, but reserves none of it for the job", help


def _attribute_hints(attribute: str, text: str, job: AdView) -> Iterator[Hint]:
    yield from _single_quote_hints(re.sub(_STRING, '""', text))
    if re.fullmatch(_NUMBERS, attribute) and re.fullmatch(r'"[\d.]+"', text):
        yield f"`{attribute}` is a string, where a number is expected", "remove the quotes"
    elif _is_word(text) and text not in job and not _is_attribute(text):
        yield f"{excerpt(text)} is read as an expression, so `{attribute}` is undefined", f'write `"{text}"`'


def _single_quote_hints(code: str) -> Iterator[Hint]:
    if found := re.search(r"'([^']*)'", code):
        yield f"{excerpt(found[0])} is the name of an attribute, and not a string", "use double quotes"


def _is_word(text: str) -> bool:
    """Whether the text looks like a plain name or host, and unlike an attribute such as `RequestCpus`."""
    return bool(re.fullmatch(r"[A-Za-z][\w./-]{0,100}", text)) and not re.search(
        r"[a-z][A-Z]|[A-Z]{2}[a-z]", text
    )


def _is_attribute(text: str) -> bool:
    return bool(re.fullmatch(_PLAIN_ATTRIBUTES, text))
