"""Run the router daemon on the installed configuration's schedd, in place of condor_job_router.

With --embedded or --state it needs no HTCondor: it routes and runs the jobs of `shunter submit`.
SIGHUP reloads the configuration. SIGTERM stops the daemon and leaves the jobs as they are.
"""

import json
import logging
import os
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing
from functools import partial

from shunter import __version__
from shunter.cli.options import add_config_options, add_ignore_option, configured_router
from shunter.daemon.health import write_health
from shunter.daemon.job import JobId
from shunter.daemon.log import log_fatal_error, log_to_stderr, one_line
from shunter.daemon.loop import Daemon
from shunter.daemon.monitoring.monitor import Monitor
from shunter.daemon.service import Service, log_routes
from shunter.daemon.startup.environment import adopt_ce_environment
from shunter.daemon.startup.preflight import accepted, metrics_address
from shunter.diagnostics import ShunterError
from shunter.routing.loading import read_config
from shunter.routing.router import Router
from shunter.text import counted

EXAMPLE = "shunter serve --shadow"

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    """Add the command's options."""
    add_config_options(parser)
    parser.add_argument(
        "--shadow",
        action="store_true",
        help="write nothing; run beside condor_job_router and report what would be routed differently",
    )
    add_ignore_option(parser, "with --shadow: attributes not to compare; * matches any text")
    parser.add_argument(
        "--metrics", metavar="[HOST:]PORT", help="serve Prometheus metrics, on loopback unless HOST is given"
    )
    parser.add_argument(
        "--embedded", action="store_true", help="serve the embedded queue instead of a schedd"
    )
    parser.add_argument("--state", metavar="DIR", help="the embedded queue's folder; implies --embedded")
    parser.add_argument(
        "--until-empty", action="store_true", help="stop once no job of the embedded queue can run any more"
    )


def run(arguments: Namespace) -> int:
    """Serve until stopped. The exit status is 1 if a shadow run found a difference."""
    if arguments.ignore and not arguments.shadow:
        raise ShunterError("`--ignore` is for the shadow run", help="add `--shadow`")
    if arguments.embedded or arguments.state is not None:
        return _embedded(arguments)
    if arguments.until_empty:
        raise ShunterError("`--until-empty` is for the embedded queue", help="add `--embedded`")
    if arguments.shadow:
        return _shadow(arguments)
    if arguments.config:
        message = (
            "on a schedd, the daemon takes its routes from the installed configuration, as the schedd does"
        )
        raise ShunterError(
            message, help="leave out `-c` and set `CONDOR_CONFIG`, or add `--embedded` or `--shadow`"
        )
    return _on_schedd(arguments)


def _on_schedd(arguments: Namespace) -> int:
    from shunter.daemon.on_schedd import ScheddService

    service = ScheddService()
    try:
        service.serve(partial(_start_metrics, arguments))
    except (ShunterError, OSError) as error:
        log_fatal_error(error)
        raise
    return 0


def _embedded(arguments: Namespace) -> int:
    from shunter.daemon.embedded.queue import open_queue
    from shunter.daemon.embedded.store import DiskFullError, default_folder

    def load() -> Router:
        return accepted(configured_router(arguments), on_schedd=False)

    def is_done() -> bool:
        # A job that is held with its copy still counts as being on its route.
        is_active = queue.has_runs or daemon.is_running_hooks
        return arguments.until_empty and not is_active and (daemon.is_empty or queue.has_held_copies)

    if arguments.shadow:
        raise ShunterError(
            "`--shadow` needs a schedd, and the embedded queue has no other router to compare with"
        )
    service = Service(load)
    log_to_stderr()
    router = load()
    paths = [os.path.abspath(path) for path in arguments.config]
    options = {"defaults": not arguments.no_defaults, "allow_commands": arguments.allow_commands}
    configuration = json.dumps({"paths": paths, **options})
    folder = arguments.state or default_folder()
    with ExitStack() as stack:
        while True:
            try:
                queue = stack.enter_context(open_queue(folder, router, configuration))
                break
            except DiskFullError as error:
                if not service.wait_out(error):
                    return 0
        service.on_health = partial(write_health, folder)
        daemon = stack.enter_context(closing(Daemon(router, queue, alone=True)))
        log.info("Shunter %s is starting", __version__)
        log_routes(router)
        monitor = Monitor(daemon.statistics, service.health)
        _start_metrics(arguments, daemon, monitor)
        service.run(daemon, is_done, monitor)
        if arguments.until_empty and not queue.has_runs and (left := queue.unfinished):
            log.warning("%s held or waiting; `shunter q` says why", counted(left, "job"))
    return 0


def _start_metrics(arguments: Namespace, daemon: Daemon, monitor: Monitor) -> None:
    """A fault in `--metrics` is a usage error, but one in the settings must not stop routing."""
    try:
        address = (
            arguments.metrics.rpartition(":")[::2]
            if arguments.metrics
            else metrics_address(daemon.router.config)
        )
        if address:
            from shunter.daemon.monitoring.metrics import serve_metrics

            serve_metrics(monitor, address[0].strip("[]") or "127.0.0.1", address[1])
    except ShunterError as error:
        if arguments.metrics:
            raise
        log.error("there will be no metrics: %s", error)


def _shadow(arguments: Namespace) -> int:
    """With `-c`, the routes are the given ones, but the queues and the router's name are still the site's."""
    from shunter.daemon.schedd.site import Site
    from shunter.daemon.schedd.view import View
    from shunter.daemon.shadow import Shadow

    def load() -> Router:
        return accepted(configured_router(arguments))

    def report(job: JobId, difference: str) -> None:
        print(one_line(f"job {job}: {difference}"), flush=True)

    if arguments.metrics:
        raise ShunterError("`--shadow` has no metrics")
    service = Service(load)
    log_to_stderr()
    adopt_ce_environment()
    router = load()
    installed = read_config() if arguments.config else router.config
    if (name := installed.get("JOB_ROUTER_NAME")) != router.name:
        raise ShunterError(f"the installed router is named `{name}`, and this one `{router.name}`")
    site = Site.read(installed)
    service.follow_reconfigs(site.source.address_file)
    with closing(View(site, router.name, read_only=True)) as view:
        shadow = Shadow(router, view, report, ignored=arguments.ignore)
        log_routes(router)
        service.run(shadow)
    print(f"{counted(shadow.compared, 'job')} compared, {shadow.different:,} would be routed differently")
    return int(shadow.different > 0)
