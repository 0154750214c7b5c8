"""Decide whether the daemon accepts a configuration, without starting anything.

The daemon, `check` and `doctor` all ask here, so that what passes the two checks is what starts.
"""

from functools import partial

from shunter.config.table import Config
from shunter.daemon.accounts import condor_account
from shunter.daemon.log import LogSettings
from shunter.daemon.schedd.presence import PresenceSettings, advertised_address
from shunter.daemon.schedd.site import Site
from shunter.daemon.schedd.tokens import Recipe, token_names
from shunter.daemon.settings import SettingReader, Settings, ignored_setting, setting_error
from shunter.diagnostics import Code, Finding, RefusedError
from shunter.policy.rules import JobPolicy
from shunter.routing.router import Router
from shunter.routing.table import ROUTE_NAMES

_RULE = "daemon-setting"
# HTCondor's router reads these when it evaluates expressions.
_NO_PLUGINS = "is ignored by Shunter, so a call to one of its functions is an error here"
_PLUGIN_SETTINGS = ("CLASSAD_USER_LIBS", "CLASSAD_USER_PYTHON_MODULES")


def accepted(router: Router, *, on_schedd: bool = True) -> Router:
    """Return the router, or raise a RefusedError with every reason why the daemon would not run it.

    An empty list of routes is an order to stop routing. It is obeyed even if the transforms have errors,
    since none of them will run.
    """
    has_no_routes = any(finding.rule == "no-routes" for finding in router.findings)
    errors = [] if has_no_routes and router.config.definition(ROUTE_NAMES) else router.errors
    if not router.config.allow_commands:
        errors += [hook.not_allowed().finding() for hook in router.hooks.programs]
    if errors := errors + refused_settings(router, on_schedd=on_schedd):
        raise RefusedError(errors)
    return router


def refused_settings(router: Router, *, on_schedd: bool = True) -> list[Finding]:
    """An error for each setting, routes aside, that the daemon cannot work with.

    `on_schedd` is false for the embedded queue, which ignores the settings about schedds and tokens.
    """
    config, read = router.config, SettingReader(router.config)
    read.attempt(lambda: Settings.read(config, router.name), None)
    read.attempt(lambda: _require_policy(config), None)
    if on_schedd:
        read.attempt(lambda: advertised_address(config), "")
        read.attempt(lambda: Site.read(config), None)
        read.attempt(lambda: condor_account(config), None)
        read.integer("JOB_ROUTER_IDTOKEN_REFRESH", 0)
        read.text("EVENT_LOG")
        for name in read.attempt(lambda: token_names(config), list[str]()):
            read.attempt(partial(Recipe.read, config, name), None)
    return [each._replace(rule=each.rule or _RULE) for each in dict.fromkeys(read.errors)]


def _require_policy(config: Config) -> None:
    if unknown := JobPolicy(config, built_in=False).unknown:
        raise RefusedError([error.finding() for error in unknown.values()])


def ignored_settings(config: Config) -> list[Finding]:
    """Return a warning or a note for each setting that the daemon ignores, as unsupported or invalid."""
    read = SettingReader(config)
    found = [ignored_setting(config, name, _NO_PLUGINS) for name in _PLUGIN_SETTINGS if read.text(name)]
    if read.boolean(name := "STRICT_CLASSAD_EVALUATION", False):
        problem = "is ignored by Shunter, which looks a name up in the other ad when the first lacks it"
        found.append(ignored_setting(config, name, problem))
    read.attempt(lambda: metrics_address(config), None)
    return (
        found + read.warnings() + LogSettings.read(config).findings + PresenceSettings.read(config).findings
    )


def metrics_address(config: Config) -> tuple[str, str] | None:
    """Return the host and port on which to serve metrics, or None if SHUNTER_METRICS_PORT is not set."""
    if not (port := config.get("SHUNTER_METRICS_PORT").strip()):
        return None
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 1 << 16):
        help = "write a number up to 65535; the host goes in `SHUNTER_METRICS_ADDRESS`"
        raise setting_error(config, "SHUNTER_METRICS_PORT", "is not a port number", help)
    return config.get("SHUNTER_METRICS_ADDRESS"), port


def setting_findings(router: Router) -> list[Finding]:
    """Return the findings on the daemon's settings, for `shunter check`.

    Those about this host are left out: a missing account, say, or a default that only HTCondor can supply.
    """
    found = refused_settings(router) + ignored_settings(router.config)
    return [each for each in found if each.span and each.code is not Code.UNKNOWN_VALUE]
