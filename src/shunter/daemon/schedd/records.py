"""Ads and user-log events as text for HTCondor's library."""

import os
from collections.abc import Iterable

from shunter.classad.ad import Ad, ExactLine, line_text
from shunter.classad.eval.evaluation import string_attribute
from shunter.classad.syntax.nodes import Literal, Node, walk
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.plain import is_attribute_name
from shunter.classad.values import Value
from shunter.daemon.details import amount, cpu_usage, phrase
from shunter.daemon.queue import Event
from shunter.daemon.workers.child import Message
from shunter.diagnostics import ShunterError

_LOG_FILES = ("userlog", "dagmannodeslog")
_RESOURCES = ("Cpus", "Disk", "Memory")


def long_form(lines: Iterable[str]) -> str:
    """Join an ad's `Name = expression` lines into the text to send to a schedd.

    Raises ShunterError for a line that the schedd would misread, such as one that contains a newline.
    """
    lines = list(lines)
    text = "\n".join(lines)
    if (
        "\0" in text
        or "\r" in text
        or text.count("\n") >= max(len(lines), 1)
        or ExactLine in map(type, lines)
    ):
        for line in lines:
            if not _is_faithful(line):
                raise ShunterError(f"a job queue cannot hold the text of `{line.partition(' = ')[0]}`")
    return text


def _is_faithful(line: str) -> bool:
    if "\0" in line or "\r" in line or "\n" in line:
        return False
    try:
        # A real may lose its last digit, as it does in HTCondor. A string must come through whole.
        return type(line) is not ExactLine or (
            is_attribute_name(line.name) and _strings(parse(line_text(line), old=True)) == _strings(line.node)
        )
    except ParseError:
        return False


def _strings(node: Node) -> list[Value]:
    """The strings in an expression. Line ends are given as the escapes that a queue spells them with."""
    values = (part.value for part in walk(node) if type(part) is Literal)
    return [value.replace("\n", "\\n") for value in values if type(value) is str]


def log_request(source: Ad, events: tuple[Event, ...]) -> Message | None:
    """Build the request for a worker to write these events to the job's user log and mail its owner.

    Returns None if the job asks for neither.
    """
    mail = Event.TERMINATED in events and bool(source.integer("JobNotification"))
    if not (events and (mail or any(key in source for key in _LOG_FILES))):
        return None
    folder = string_attribute(source, "Iwd") or "/"
    named = {key: string_attribute(source, key) for key in _LOG_FILES}
    return {
        "operation": "log",
        "ad": _readable(source),
        "files": {key: os.path.join(folder, name) for key, name in named.items() if name},
        "events": _event_ads(source, events),
        "mail": mail,
    }


def global_entry(source: Ad, events: tuple[Event, ...]) -> tuple[str, list[str]]:
    """Return the job's ad and its event ads, as text, for writing to the global EVENT_LOG.

    The attributes that name the job's own logs are left out, since the writer does not run as its owner.
    """
    return _readable(source.edited(dict.fromkeys(_LOG_FILES))), _event_ads(source, events)


def _event_ads(source: Ad, events: tuple[Event, ...]) -> list[str]:
    return [
        _readable(Ad.of({"EventTypeNumber": int(event), **_event_details(event, source)})) for event in events
    ]


def _readable(ad: Ad) -> str:
    return "\n".join(filter(_is_faithful, ad.all_lines()))


def _event_details(event: Event, job: Ad) -> dict[str, Value]:
    match event:
        case Event.EXECUTE:
            return {"ExecuteHost": phrase(job, "RoutedToJobId")}
        case Event.ABORTED:
            return {"Reason": phrase(job, "RemoveReason")}
        case Event.HELD:
            codes = {name: job.integer(name) or 0 for name in ("HoldReasonCode", "HoldReasonSubCode")}
            return {"HoldReason": phrase(job, "HoldReason"), **codes}
        case Event.TERMINATED:
            return _exit_details(job)
    return {}


def _exit_details(job: Ad) -> dict[str, Value]:
    used = cpu_usage(job)
    details: dict[str, Value] = {"RunRemoteUsage": used, "TotalRemoteUsage": used}
    code, signal = job.integer("ExitCode"), job.integer("ExitSignal")
    if job.literal("ExitBySignal") is True:
        details |= {"TerminatedNormally": 0, "TerminatedBySignal": -1 if signal is None else signal}
    elif code is not None:
        details |= {"TerminatedNormally": 1, "ReturnValue": code}
    for resource in _RESOURCES:
        names = {f"Request{resource}": f"Request{resource}", f"{resource}Usage": f"{resource}Usage"}
        for name, attribute in (names | {resource: f"{resource}Provisioned"}).items():
            if (number := amount(job, attribute)) is not None:
                details[name] = number
    return details
