"""The attributes that a submit host's SUBMIT_ATTRS adds to every job."""

from collections.abc import Iterator
from contextlib import suppress

from shunter.classad.ad import Ad
from shunter.classad.formats.lines import parse_line
from shunter.classad.syntax.parser import ParseError
from shunter.config.table import Config
from shunter.submit.step_context import StepContext

_LISTS = ("SUBMIT_ATTRS", "SUBMIT_EXPRS", "SYSTEM_SUBMIT_ATTRS")


def _listed(config: Config, forced: bool) -> Iterator[tuple[str, str]]:
    """The name and text of the attributes that are listed as `+Name` or `MY.Name`, or else of the others."""
    for listed in (name for setting in _LISTS for name in config.names(setting)):
        name = listed[3:] if listed.lower().startswith("my.") else listed.removeprefix("+")
        if (name != listed) == forced and (text := config.get(name)):
            yield name, text


def default_attributes(config: Config) -> Ad:
    """Return the attributes from SUBMIT_ATTRS that a submit file's commands may override.

    As in HTCondor, any that does not parse is left out.
    """
    ad = Ad()
    for name, text in _listed(config, forced=False):
        with suppress(ParseError):
            ad.set_line(*parse_line(f"{name} = {text}"))
    return ad


def forced_attributes(job: StepContext) -> None:
    """Set the attributes that the submit host's SUBMIT_ATTRS lists as `+Name` or `MY.Name`.

    They override the submit file's commands, but not its own `+Name` lines.
    """
    for name, text in _listed(job.config, forced=True):
        job.set_expression(name, text, "")
