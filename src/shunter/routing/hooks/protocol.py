"""The text that hooks are given, and the meaning of what they print."""

from shunter.classad.ad import Ad, AdView
from shunter.classad.formats.lines import merge, parse_line
from shunter.classad.size import AdTooLargeError, check_size
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.printer import format_value
from shunter.config.errors import ConfigError, excerpt
from shunter.routing.hooks.process import HookRun
from shunter.routing.hooks.settings import Hook
from shunter.routing.route import Route

# No hook can change whose job it is, or which.
IDENTITY = ("owner", "user", "osuser", "clusterid", "procid")
_SEPARATOR = "\n------\n"


class HookError(ConfigError):
    """Raised when a hook fails. `problem` says how, as a phrase that can follow the hook's name."""

    def __init__(self, hook: Hook, problem: str) -> None:
        super().__init__(f"hook {hook.name} {problem}", hook.span, rule="hook")


class HookOutputError(HookError):
    """A hook succeeded, but what it printed is no ad."""


class NoOutputError(HookError):
    """A translate hook succeeded and printed nothing, which asks for it to be run again later."""


def translate_input(route: Route, source: AdView) -> str:
    """Return the standard input for a translate hook: the route's ad, a line of dashes, and the job's ad."""
    resource = f" GridResource = {format_value(route.grid_resource)};" * bool(route.grid_resource)
    described = f"[ Name = {format_value(route.name)};{resource} TargetUniverse = {route.universe} ]"
    return f"{described}{_SEPARATOR}{source}"


def finalize_input(source: AdView, copy: AdView) -> str:
    """Return the standard input for a finalize hook: the source job, a line of dashes, and its copy."""
    return f"{source}{_SEPARATOR}{copy}"


def printed_ad(hook: Hook, run: HookRun) -> Ad:
    """Parse a hook's output as an ad, leaving out attributes that say whose job it is.

    Raises HookError if the hook failed or its output is not a valid ad.
    """
    if run.failure:
        last_words = run.stderr.rpartition("\n")[2]
        raise HookError(hook, run.failure + f": {last_words}" * bool(last_words))
    pairs = []
    for line in filter(str.strip, run.output.split("\n")):
        try:
            pairs.append(parse_line(line))
        except ParseError as error:
            raise HookOutputError(hook, f"printed {excerpt(line)}: {error.message}") from None
    try:
        check_size(ad := Ad(merge(pairs)))
    except AdTooLargeError as error:
        raise HookOutputError(hook, f"printed too much: {error.message}") from None
    return ad.without(IDENTITY)


def translated_ad(hook: Hook, run: HookRun, source: AdView) -> Ad:
    """Return the ad that a translate hook printed, with the source job's owner and id.

    If the hook's program was unfit to run, it is the source job's ad, copied. Raises HookError if the hook
    failed, or printed no valid ad with a JobUniverse.
    """
    if run.unusable:
        return source.copy()
    ad = printed_ad(hook, run)
    if not run.output.strip():
        raise NoOutputError(hook, "printed nothing")
    if "JobUniverse" not in ad:
        raise HookOutputError(hook, "printed no JobUniverse; it must print the whole ad")
    return ad | source.only(IDENTITY)
