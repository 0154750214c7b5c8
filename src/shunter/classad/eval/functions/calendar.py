"""Built-in functions for the clock, and for absolute and relative times."""

import time
from collections.abc import Callable, Mapping

from shunter.classad.eval.functions.conversion import to_integer
from shunter.classad.eval.functions.registry import function, unusable
from shunter.classad.eval.scope import Nowhere, RecordScope, Scope
from shunter.classad.syntax.nodes import Literal, Record
from shunter.classad.times import local_moment, local_time, split_length, wall_clock
from shunter.classad.values import ERROR, UNDEFINED, AbsTime, RelTime, Scalar, Value, truncate, wrap32

_CLOCK_FIELDS = ("Year", "Month", "Day", "Hours", "Minutes", "Seconds")
_LENGTH_FIELDS = ("Days", "Hours", "Minutes", "Seconds")
_LONGEST_FORMATTED_TIME = 1022
_STEPS_PER_CONVERSION = 50


@function("time", 0, 0, pure=False)
def now(scope: Scope) -> Value:
    """`time()`: seconds since 1970."""
    return scope.context.now()


@function("currentTime", 0, 0, pure=False)
def current_time(scope: Scope) -> AbsTime:
    """`currentTime()`: the present, as an absolute time."""
    return local_moment(scope.context.now())


@function("timeZoneOffset", 0, 0, pure=False)
def time_zone_offset(scope: Scope) -> Value:
    """`timeZoneOffset()`: how far this host's zone is east of Greenwich."""
    return RelTime(current_time(scope).offset)


@function("dayTime", 0, 0, pure=False)
def day_time(scope: Scope) -> Value:
    """`dayTime()`: the time since local midnight."""
    moment = current_time(scope)
    return RelTime((moment.seconds + moment.offset) % 86400)


def _getter(
    of_moment: Callable[[time.struct_time], int] | None, part: int | None = None
) -> Callable[..., Value]:
    def get(scope: Scope, value: Value) -> Value:
        if type(value) is AbsTime and of_moment:
            return of_moment(local_time(value.seconds))
        if type(value) is RelTime and part is not None:
            return split_length(value.whole_seconds)[part]
        return ERROR

    return get


function("getYear", 1, 1)(_getter(lambda clock: clock.tm_year))
function("getMonth", 1, 1)(_getter(lambda clock: clock.tm_mon))
function("getDayOfYear", 1, 1)(_getter(lambda clock: clock.tm_yday - 1))
function("getDayOfMonth", 1, 1)(_getter(lambda clock: clock.tm_mday))
function("getDayOfWeek", 1, 1)(_getter(lambda clock: (clock.tm_wday + 1) % 7))
function("getDays", 1, 1)(_getter(None, 0))
function("getHours", 1, 1)(_getter(lambda clock: clock.tm_hour, 1))
function("getMinutes", 1, 1)(_getter(lambda clock: clock.tm_min, 2))
function("getSeconds", 1, 1)(_getter(lambda clock: clock.tm_sec, 3))


def _moment(value: Value) -> AbsTime | None:
    if type(value) is int:
        return local_moment(value)
    if type(value) is float:
        return local_moment(truncate(value, 32))
    return value if type(value) is AbsTime else None


def _ad(scope: Scope, fields: Mapping[str, Scalar]) -> Value:
    scope.context.spend(_STEPS_PER_CONVERSION)
    record = Record((name, Literal(value)) for name, value in fields.items())
    members = {name.lower(): (Literal(value), value) for name, value in fields.items()}
    return RecordScope(record, members, Nowhere(scope.context))


@function("splitTime", 1, 1, pure=False)
def split_time(scope: Scope, value: Value) -> Value:
    """`splitTime(t)`: an ad with the fields of an absolute or relative time."""
    if moment := _moment(value):
        clock = dict(zip(_CLOCK_FIELDS, wall_clock(moment), strict=False))
        return _ad(scope, {"Type": "AbsoluteTime", "Offset": moment.offset, **clock})
    if type(value) is not RelTime:
        return unusable(value)
    length = abs(value.seconds)
    parts: list[float] = list(split_length(truncate(length, 32)))
    parts[3] += length % 1
    if value.seconds < 0:
        largest = next((index for index, part in enumerate(parts) if part > 0), 3)
        parts[largest] = -parts[largest]
    return _ad(scope, {"Type": "RelativeTime", **dict(zip(_LENGTH_FIELDS, parts, strict=True))})


@function("formatTime", 0, 2, pure=False)
def format_time(scope: Scope, value: Value | None = None, layout: Value = "%c") -> Value:
    """`formatTime(t, layout)`: format a time, by default the present, with a layout as for C's `strftime`."""
    if moment := current_time(scope) if value is None else _moment(value):
        fields = list(wall_clock(moment)[:6])
    elif isinstance(value, Scope):
        found = (value.run(value.own(name.lower()) or 0) for name in _CLOCK_FIELDS)
        fields = [wrap32(field) if type(field) is int else 0 for field in found]
    else:
        return ERROR
    if type(layout) is not str or len(layout) > _LONGEST_FORMATTED_TIME:
        return ERROR
    scope.context.spend(_STEPS_PER_CONVERSION + 16 * len(layout))
    from datetime import date

    year, month, day, hour, minute, second = fields
    try:
        # The calendar repeats every 400 years, and `date` holds only some.
        same_day = date(2000 + year % 400, month, day).timetuple()
        clock = (year, month, day, hour, minute, second, same_day.tm_wday, same_day.tm_yday, 0)
        text = time.strftime(layout, clock)
    except (ValueError, OverflowError):
        return ERROR
    return text if len(text) <= _LONGEST_FORMATTED_TIME else ERROR


def _whole_seconds(value: Value) -> int | None:
    if type(value) is int:
        return wrap32(value)
    if type(value) is float:
        return truncate(value, 32)
    return value.whole_seconds if type(value) is RelTime else None


# In both conversions a string counts only as a literal argument, which the parser reads. Otherwise
# HTCondor takes it for no time at all.
@function("absTime", 0, 2, pure=False)
def absolute_time(scope: Scope, value: Value | None = None, zone: Value | None = None) -> Value:
    """`absTime(t, zone)`: convert seconds since 1970 to an absolute time, with `zone` as its UTC offset.

    With no argument it is the present. A string is returned unchanged, and not parsed.
    """
    if value is None:
        return current_time(scope)
    offset = None if zone is None else _whole_seconds(zone)
    if zone is not None and offset is None:
        return ERROR
    seconds = _whole_seconds(value)
    if seconds is None:
        return value if value is UNDEFINED or type(value) in (str, AbsTime) else ERROR
    return local_moment(seconds) if offset is None else AbsTime(seconds, wrap32(offset))


@function("relTime", 1, 1)
def relative_time(scope: Scope, value: Value) -> Value:
    """`relTime(t)`: convert seconds or a time to a relative time. A string is not parsed, and gives zero."""
    if type(value) is int:
        return RelTime(wrap32(value))
    if type(value) is float:
        return RelTime(value)
    if isinstance(value, (AbsTime, RelTime)):
        return RelTime(value.seconds)
    return RelTime(0) if type(value) is str else unusable(value)


@function("interval", 1, 1)
def interval(scope: Scope, value: Value) -> Value:
    """`interval(seconds)`: the text `days+hh:mm:ss`, without leading zero fields."""
    total = to_integer(scope, value)
    if type(total) is not int:
        return ERROR
    days, hours, minutes, seconds = split_length(wrap32(total))
    if days:
        return f"{days}+{abs(hours):02}:{abs(minutes):02}:{abs(seconds):02}"
    if hours:
        return f"{hours}:{abs(minutes):02}:{abs(seconds):02}"
    return f"{minutes}:{abs(seconds):02}" if minutes else str(seconds)
