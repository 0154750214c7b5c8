"""The daemon's settings, other than routes, and the refusal of those that it does not implement."""

import re
from typing import NamedTuple

from shunter.config.table import Config
from shunter.diagnostics import Finding, RefusedError, ShunterError

# CONDORC_ATTRS_TO_COPY is the gridmanager's.
_HOOK = re.compile(
    r".+_HOOK_(TRANSLATE_JOB|UPDATE_JOB_INFO|JOB_FINALIZE|JOB_CLEANUP)|(?!CONDORC_).+_ATTRS_TO_COPY",
    re.IGNORECASE,
)


class Settings(NamedTuple):
    name: str
    max_jobs: int = -1
    release_on_hold: bool = True
    # The daemon does not poll: this is how soon it tries again what failed or depends on the time.
    retry_period: int = 10
    reload_period: int = 0
    policy_period: int = 60
    longest_policy_period: int = 1200
    policy_timeslice: float = 0.01
    longest_lag: int = 600
    chirped: re.Pattern[str] = re.compile("chirp.*")
    default_tokens: str = ""

    @classmethod
    def read(cls, config: Config, name: str) -> "Settings":
        if unimplemented := _unimplemented(config):
            raise RefusedError(unimplemented)
        prefixes = re.split(r"[\s,]+", config.get("CHIRP_DELAYED_UPDATE_PREFIX", "Chirp*").lower())
        return cls(
            name=name,
            max_jobs=config.integer("JOB_ROUTER_MAX_JOBS", -1),
            release_on_hold=config.boolean("JOB_ROUTER_RELEASE_ON_HOLD", True),
            retry_period=polling_period(config),
            reload_period=config.integer("JOB_ROUTER_ENTRIES_REFRESH", 0),
            policy_period=config.integer("PERIODIC_EXPR_INTERVAL", 60),
            longest_policy_period=config.integer("MAX_PERIODIC_EXPR_INTERVAL", 1200),
            policy_timeslice=_fraction(config, "PERIODIC_EXPR_TIMESLICE", 0.01),
            longest_lag=config.integer("MAX_JOB_MIRROR_UPDATE_LAG", 600),
            chirped=re.compile("|".join(re.escape(prefix).replace(r"\*", ".*") for prefix in prefixes)),
            default_tokens=config.get("JOB_ROUTER_SEND_ROUTE_IDTOKENS"),
        )


def polling_period(config: Config) -> int:
    return max(config.integer("JOB_ROUTER_POLLING_PERIOD", 10), 1)


def setting_error(config: Config, name: str, problem: str, help: str = "") -> ShunterError:
    definition = config.definition(name)
    return ShunterError(f"`{name}` {problem}", definition.span if definition else None, help)


def _fraction(config: Config, name: str, default: float) -> float:
    try:
        return float(config.get(name) or default)
    except ValueError:
        raise setting_error(config, name, "is not a number") from None


def _unimplemented(config: Config) -> list[Finding]:
    """A job can name a hook keyword itself, so every router hook counts, not only the default keyword's."""
    names = (definition.name.rpartition(".")[2] for definition in config.definitions())
    hooks = dict.fromkeys(["JOB_ROUTER_HOOK_KEYWORD", *filter(_HOOK.fullmatch, names)])
    problem = "is set, but job hooks are not implemented"
    help = "do the hook's work in a transform, or keep condor_job_router"
    return [
        setting_error(config, name, problem, help).finding("unimplemented")
        for name in hooks
        if config.get(name)
    ]
