"""Parse and format absolute and relative times, as HTCondor does."""

import re
import time

from shunter.classad.strings import C_SPACE, to_bytes
from shunter.classad.values import AbsTime, RelTime, quotient, remainder, truncate, wrap32

# Read backwards, as HTCondor does: seconds, minutes, hours, days, sign.
_REVERSED_LENGTH = (
    r"\s*+(?:(?:[sS]\s*+|(?=\d))(\d*+(?:\.\d*+)?+))?+\s*+(?:[mM:]\s*+(\d*+))?+"
    r"\s*+(?:[hH:]\s*+(\d*+))?+\s*+(?:[dD+]\s*+(\d*+))?+\s*+(-)?\s*+"
)
_MOMENT = rb"(?s)\D*+(....)" + rb"\D*+(..)?+" * 5 + rb"\D*+"
# The C library cannot split moments much further from 1970 than this.
_FURTHEST = 1 << 55


def _within_calendar(seconds: int) -> int:
    return max(-_FURTHEST, min(seconds, _FURTHEST))


def local_time(seconds: int) -> time.struct_time:
    """The date and time in this host's zone."""
    return time.localtime(_within_calendar(seconds))


def local_moment(seconds: int) -> AbsTime:
    """Convert seconds since 1970 to an absolute time with this host's UTC offset at that time."""
    return AbsTime(seconds, local_time(seconds).tm_gmtoff)


def wall_clock(moment: AbsTime) -> time.struct_time:
    """Split an absolute time into calendar date and time of day, using its own UTC offset."""
    return time.gmtime(_within_calendar(moment.seconds + moment.offset))


def split_length(seconds: int) -> tuple[int, int, int, int]:
    """Split a duration in seconds into days, hours, minutes and seconds, each with the duration's sign."""
    return (
        quotient(seconds, 86400),
        quotient(remainder(seconds, 86400), 3600),
        quotient(remainder(seconds, 3600), 60),
        remainder(seconds, 60),
    )


def format_time_literal(value: AbsTime | RelTime) -> str:
    """A time as an expression, such as `relTime("01:30")`."""
    return f'{"absTime" if isinstance(value, AbsTime) else "relTime"}("{format_time(value)}")'


def format_time(value: AbsTime | RelTime) -> str:
    """An absolute time in ISO 8601, or a relative one as `days+hh:mm:ss`."""
    if isinstance(value, AbsTime):
        clock, offset = wall_clock(value), abs(value.offset)
        zone = f"{'+' if value.offset > 0 else '-'}{offset // 3600:02}:{offset // 60 % 60:02}"
        return "{}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*clock[:6]) + zone
    length = abs(value.seconds)
    days, hours, minutes, seconds = split_length(truncate(length, 32))
    text = f"{seconds + length % 1:02g}"
    if days or hours or minutes:
        text = f"{minutes:02}:{text}"
    if days or hours:
        text = f"{hours:02}:{text}"
    return ("-" if value.seconds < 0 else "") + (f"{days}+{text}" if days else text)


def parse_length(text: str) -> RelTime | None:
    """Parse a duration such as `1+02:03:04.5` or `1d 2h 3m 4.5s`, or return None if it is malformed.

    Leading parts may be left out.
    """
    found = re.fullmatch(_REVERSED_LENGTH, text[::-1], re.ASCII)
    if found is None:
        return None
    seconds, *larger = (part[::-1] for part in found.groups("")[:4])
    minutes, hours, days = (int(number) if (number := float("0" + part)) < 1 << 31 else 0 for part in larger)
    length = wrap32(days * 86400 + hours * 3600 + minutes * 60) + float("0" + seconds)
    return RelTime(-length if found[5] else length)


def parse_moment(text: str) -> AbsTime | None:
    """Parse an ISO 8601 date and time, with any separators, or return None if it is malformed.

    Without a zone it is local time.
    """
    offset = None
    if len(trimmed := text.rstrip(C_SPACE)) > 1 and trimmed[-1] in "zZ":
        text, offset = trimmed[:-1] + text[len(trimmed) :], 0
    elif zone := re.search(r"(?s)(?<=.)([-+])([0-9]{2}):?([0-9]{2})\Z", text):
        text, offset = text[: zone.start()], int(zone[1] + "1") * (int(zone[2]) * 3600 + int(zone[3]) * 60)
    found = re.fullmatch(_MOMENT, to_bytes(text))
    if found is None:
        return None
    year, month, day, hour, minute, second = (
        int(re.split(rb"\D", part)[0] or 0) for part in found.groups(b"")
    )
    seconds = int(time.mktime((year, month if found[2] else 1, day, hour, minute, second, 0, 0, 0)))
    if seconds == -1:
        return None
    if offset is None:
        offset = local_time(seconds).tm_gmtoff
    local = local_time(seconds)
    return AbsTime(seconds + local.tm_gmtoff - (3600 if local.tm_isdst else 0) - offset, offset)
