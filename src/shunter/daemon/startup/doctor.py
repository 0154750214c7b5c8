"""Find out whether the daemon would start and work on this host, without changing anything.

Each check goes through the code that the daemon itself uses, and under the same account.
"""

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from stat import S_ISVTX, S_IWOTH, S_IXOTH
from typing import Literal, NamedTuple

from shunter.config.table import Config
from shunter.daemon.accounts import Account, condor_account, current_account
from shunter.daemon.health import ConfigState, Health
from shunter.daemon.job import id_order, owner
from shunter.daemon.log import LogSettings
from shunter.daemon.queue import UnavailableError
from shunter.daemon.schedd.connection import Connection
from shunter.daemon.schedd.installation import Library, find_library
from shunter.daemon.schedd.lock import lock_holder
from shunter.daemon.schedd.queuelog import QueueLog
from shunter.daemon.schedd.site import Location, Site
from shunter.daemon.schedd.snapshot import Snapshot, as_read_by_shunter, read_installed
from shunter.daemon.schedd.tokens import Recipe, token_names
from shunter.daemon.schedd.view import may_act_as, queue_user
from shunter.daemon.settings import findings_of
from shunter.daemon.startup.environment import adopt_ce_environment
from shunter.daemon.startup.preflight import accepted, ignored_settings, metrics_address
from shunter.daemon.startup.salvage import salvage
from shunter.daemon.startup.saved import read_saved, saved_path
from shunter.diagnostics import Finding, ShunterError, Span
from shunter.policy.rules import JobPolicy
from shunter.routing.hooks.settings import Hook
from shunter.routing.loading import load_router
from shunter.routing.router import Router
from shunter.sources import Sources
from shunter.text import counted

Result = Literal["ok", "note", "warning", "failure"]

_LEAST_ROOM = 1 << 20
_MEND_LINE = "correct that line; `shunter check` shows it"


class Diagnosis(NamedTuple):
    """The result of one check of `shunter doctor`. Every failure has a `repair`."""

    subject: str
    outcome: Result
    message: str
    repair: str = ""
    span: Span | None = None


def diagnose() -> Iterator[Diagnosis]:
    """Run the checks of `shunter doctor` and yield their results, skipping any that need a failed one."""
    yield from _environment()
    try:
        router: Router | None = accepted(load_router(sources=Sources(read_only=True), kind="shunter"))
        is_accepted = True
    except ShunterError as error:
        yield from _failures("configuration", error, _MEND_LINE)
        router, is_accepted = salvage().router, False
    if router and is_accepted:
        yield _routes(router)
    yield from _saved_configuration(is_accepted)
    if router is None:
        return
    config = router.config
    warnings = [each for each in router.findings if each.severity != "error"]
    yield from (_from_finding("configuration", each) for each in warnings)
    yield from (_from_finding("settings", each) for each in ignored_settings(config))
    for name in JobPolicy(config).unparsable:
        message = f"`{name}` does not parse, so the schedd and the router ignore it"
        repair = "`shunter check --notes` shows the mistake"
        yield Diagnosis("settings", "note", message, repair, config.value_span(name))
    yield from _program(config)
    yield from map(_hook, router.hooks.programs)
    try:
        library = find_library()
        yield Diagnosis("library", "ok", str(library))
        condor = condor_account(config)
    except ShunterError as error:
        yield from _failures("library", error, "create the account, or set `CONDOR_IDS`")
        return
    site = Site.read(config)
    if os.geteuid() != 0 and not os.access(os.path.dirname(site.source.log), os.W_OK):
        message = "only root can test the daemon's access to the schedds and to its folders"
        yield Diagnosis("account", "failure", message, "run `shunter doctor` as root")
        return
    yield from _folders(config, site, condor)
    yield from _other_router(config, site)
    yield from _with_library(config, site, condor, library, is_accepted)


def _from_finding(subject: str, finding: Finding, repair: str = "") -> Diagnosis:
    outcome: Result = "failure" if finding.severity == "error" else finding.severity
    return Diagnosis(subject, outcome, finding.message, finding.help or repair, finding.span)


def _failures(subject: str, error: Exception, repair: str) -> Iterator[Diagnosis]:
    """`repair` is for the findings that have no help of their own."""
    return (_from_finding(subject, finding, repair) for finding in findings_of(error))


def _environment() -> Iterator[Diagnosis]:
    try:
        if script := adopt_ce_environment():
            name = os.environ.get("CONDORCE_HOSTNAME")
            yield Diagnosis("environment", "ok", f"read {script}" + (f"; the CE is {name}" if name else ""))
    except ShunterError as error:
        yield from _failures("environment", error, "mend the script")


def _routes(router: Router) -> Diagnosis:
    if not router.routes:
        repair = "list them again when jobs are to flow"
        return Diagnosis("configuration", "warning", "no route is listed, so routing is stopped", repair)
    names = ", ".join(route.name for route in router.routes)
    return Diagnosis("configuration", "ok", f"{counted(len(router.routes), 'route')}: {names}")


def _saved_configuration(is_accepted: bool) -> Iterator[Diagnosis]:
    try:
        saved = read_saved(saved_path())
    except ShunterError as error:
        yield Diagnosis("configuration", "warning", error.message, "the next good start replaces it")
        saved = None
    if not is_accepted:
        health = Health(0, saved.loaded if saved else 0, ConfigState.STALE if saved else ConfigState.NONE)
        yield Diagnosis("configuration", "note", f"at a start now, {health.config_summary}")


def _program(config: Config) -> Iterator[Diagnosis]:
    program = config.get("JOB_ROUTER")
    name, is_found = os.path.basename(program), shutil.which(program)
    if name == "shunter" or ("shunter" in name and not is_found):
        problem = "the command-line tool, not the daemon" if is_found else "not a program"
        message = f"`JOB_ROUTER` names {program}, which is {problem}"
        repair = "give the full path of `shunter-router`"
        yield Diagnosis("program", "failure", message, repair, config.value_span("JOB_ROUTER"))
    if os.geteuid() == 0 and (warning := _permissions(Path(__file__).resolve())):
        yield warning


def _permissions(code: Path) -> Diagnosis | None:
    """Warn of the nearest folder above Shunter's code that others can change, or cannot enter."""
    for folder in code.parents:
        state = folder.stat()
        if state.st_uid or (state.st_mode & S_IWOTH and not state.st_mode & S_ISVTX):
            message = f"the daemon runs as root, but others can change its code in {folder}"
            return Diagnosis(
                "program", "warning", message, f"chown -R root: {folder}; chmod -R go-w {folder}"
            )
        if not state.st_mode & S_IXOTH:
            message = f"the daemon also acts as other users, who cannot read its code in {folder}"
            return Diagnosis("program", "warning", message, "install it again, with `umask 022`, under /opt")
    return None


def _hook(hook: Hook) -> Diagnosis:
    """A hook runs as the owner of each job."""
    if os.path.isfile(hook.path) and os.stat(hook.path).st_mode & S_IXOTH:
        return Diagnosis("hook", "ok", hook.path)
    message, repair = f"not every user can run {hook.path}", "correct the path, or `chmod 755` it"
    return Diagnosis("hook", "failure", message, repair, hook.span)


def _folders(config: Config, site: Site, condor: Account) -> Iterator[Diagnosis]:
    if log := LogSettings.read(config).file:
        yield _writable("log", log, condor, "JOB_ROUTER_LOG")
    yield _writable("lock", site.lock, condor, "JOB_ROUTER_LOCK")
    # The daemon makes the folder of the saved configuration itself.
    saved = Path(saved_path())
    first_missing = next(path for path in (saved, *saved.parents) if path.parent.exists())
    found = _writable("saved copy", str(first_missing), current_account())
    yield found._replace(message=str(saved)) if found.outcome == "ok" else found


def _writable(subject: str, path: str, account: Account, setting: str = "") -> Diagnosis:
    """Whether the account can write the file, or make it."""
    folder, ids = os.path.dirname(path) or ".", f"{account.uid}:{account.gid}"
    otherwise = f", or change `{setting}`" if setting else ""
    if not os.path.isdir(folder):
        repair = f"install -d -o {account.uid} -g {account.gid} {folder}{otherwise}"
        return Diagnosis(subject, "failure", f"there is no folder {folder}", repair)
    target = path if os.path.exists(path) else folder
    with account.acting():
        is_writable = os.access(target, os.W_OK, effective_ids=True)
    if not is_writable:
        message = f"user {account.uid} cannot write {target}"
        repair = f"chown {ids} {path}" if target == path else "give that user a folder of its own for it"
        return Diagnosis(subject, "failure", message, repair + otherwise)
    if shutil.disk_usage(folder).free < _LEAST_ROOM:
        return Diagnosis(subject, "failure", f"the disk of {folder} is full", f"free some room{otherwise}")
    return Diagnosis(subject, "ok", path)


def _other_router(config: Config, site: Site) -> Iterator[Diagnosis]:
    if holder := lock_holder(site.lock):
        yield Diagnosis(
            "lock", "note", f"a router is running as process {holder}; only one can run at a time"
        )
        return
    try:
        address = metrics_address(config)
    except ShunterError:
        # This is among the ignored settings.
        return
    if address:
        host, port = address[0].strip("[]") or "127.0.0.1", int(address[1])
        try:
            socket.create_server((host, port), family=socket.getaddrinfo(host, port)[0][0]).close()
        except (OSError, UnicodeError) as error:
            repair = "change `SHUNTER_METRICS_PORT` or `SHUNTER_METRICS_ADDRESS`"
            yield Diagnosis("metrics", "warning", f"cannot listen on {host}:{port}: {error}", repair)


def _with_library(
    config: Config, site: Site, condor: Account, library: Library, is_accepted: bool
) -> Iterator[Diagnosis]:
    try:
        snapshot = Snapshot(read_installed())
    except ShunterError as error:
        if is_accepted:
            yield from _failures("configuration", error, "correct that line")
        snapshot = Snapshot(as_read_by_shunter(config))
    with closing(Connection(snapshot, condor, library)) as connection:
        for schedd in dict.fromkeys((site.source, site.target)):
            yield from _schedd(
                connection, schedd, site, "schedd" if schedd == site.source else "batch schedd"
            )
    for name in token_names(config):
        yield _token(f"token {name}", Recipe.read(config, name), snapshot)


def _schedd(connection: Connection, schedd: Location, site: Site, subject: str) -> Iterator[Diagnosis]:
    """Only a user whom the schedd knows can be acted as without a trace, so one is taken from its queue."""
    user = ""
    try:
        with closing(QueueLog(schedd.log)) as log:
            ads = filter(None, map(log.ad, sorted(log.catch_up(), key=id_order, reverse=True)))
            user = next((queue_user(ad, site.uid_domain) for ad in ads if may_act_as(owner(ad))), "")
    except UnavailableError as error:
        setting = "`JOB_QUEUE_LOG`" if schedd == site.source else "`JOB_ROUTER_SCHEDD2_SPOOL`"
        yield from _failures(subject, error, f"start that schedd, or correct {setting}")
    repair = "see that it runs, and read its SchedLog"
    try:
        connection.check_access(schedd)
        repair = "make `QUEUE_SUPER_USER_MAY_IMPERSONATE` there match every owner"
        connection.check_access(schedd, user)
    except UnavailableError as error:
        yield from _failures(subject, error, repair)
    else:
        extent = f", also as {user}" if user else " (it has no job, so acting as an owner was not tried)"
        yield Diagnosis(subject, "ok", f"the router may write to {schedd}{extent}")


def _token(subject: str, recipe: Recipe, snapshot: Snapshot) -> Diagnosis:
    try:
        account = recipe.account
    except ShunterError as error:
        return Diagnosis(subject, "failure", error.message, "create the account, or correct `owner`")
    try:
        recipe.sign(snapshot)
    except (OSError, subprocess.TimeoutExpired) as error:
        repair = "put the key that `kid` names in `SEC_PASSWORD_DIRECTORY`, with `condor_store_cred add -c`"
        return Diagnosis(subject, "failure", f"cannot sign it: {' '.join(str(error).split())}", repair)
    return _writable(subject, recipe.path, account, "dir")
