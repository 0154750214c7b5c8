"""Run the router daemon on the installed configuration's schedd, in place of condor_job_router.

With --embedded or --state it needs no HTCondor: it routes and runs the jobs of `shunter submit`.
SIGHUP reloads the configuration. SIGTERM stops the daemon and leaves the jobs as they are.
"""

import json
import logging
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import closing

from shunter import __version__
from shunter.cli.options import add_config_options, configured_router
from shunter.daemon.accounts import condor_account
from shunter.daemon.job import JobId
from shunter.daemon.log import log_to_file, log_to_stderr, log_without_stderr, one_line
from shunter.daemon.loop import Daemon
from shunter.daemon.service import Service, log_refusal, log_routes
from shunter.daemon.settings import Settings
from shunter.diagnostics import ShunterError
from shunter.routing.loading import read_config, router_from
from shunter.text import counted

EXAMPLE = "shunter serve --shadow"

log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    add_config_options(parser)
    parser.add_argument(
        "--shadow",
        action="store_true",
        help="write nothing; run beside condor_job_router and report what would be routed differently",
    )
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
    service = Service(lambda: configured_router(arguments).refuse_if_broken())
    if arguments.embedded or arguments.state is not None:
        return _embedded(arguments, service)
    if arguments.until_empty:
        raise ShunterError("`--until-empty` is for the embedded queue", help="add `--embedded`")
    if arguments.shadow:
        return _shadow(arguments, service)
    if arguments.config:
        message = (
            "on a schedd, the daemon takes its routes from the installed configuration, as the schedd does"
        )
        raise ShunterError(
            message, help="leave out `-c` and set `CONDOR_CONFIG`, or add `--embedded` or `--shadow`"
        )
    return _on_schedd(arguments, service)


def _on_schedd(arguments: Namespace, service: Service) -> int:
    from shunter.daemon.schedd.queue import ScheddQueue

    try:
        config = read_config()
        log_to_file(config, condor_account(config))
        router = router_from(config, kind="shunter").refuse_if_broken()
        Settings.read(config, router.name)
        with closing(ScheddQueue(router)) as queue:
            _serve(arguments, service, Daemon(router, queue))
    except (ShunterError, OSError) as error:
        # condor_master discards standard error.
        log_without_stderr()
        log_refusal(error)
        raise
    return 0


def _embedded(arguments: Namespace, service: Service) -> int:
    from shunter.daemon.embedded.queue import open_queue
    from shunter.daemon.embedded.store import default_folder

    def is_done() -> bool:
        # A job that is held with its copy still counts as being on its route.
        return arguments.until_empty and not queue.has_runs and (daemon.is_empty or queue.has_held_copies)

    if arguments.shadow:
        raise ShunterError(
            "`--shadow` needs a schedd, and the embedded queue has no other router to compare with"
        )
    log_to_stderr()
    router = configured_router(arguments).refuse_if_broken()
    paths = [os.path.abspath(path) for path in arguments.config]
    options = {"defaults": not arguments.no_defaults, "allow_commands": arguments.allow_commands}
    configuration = json.dumps({"paths": paths, **options})
    with open_queue(arguments.state or default_folder(), router, configuration) as queue:
        daemon = Daemon(router, queue, alone=True)
        _serve(arguments, service, daemon, is_done)
        if arguments.until_empty and not queue.has_runs and (left := queue.unfinished):
            log.warning("%s held or waiting; `shunter q` says why", counted(left, "job"))
    return 0


def _serve(
    arguments: Namespace, service: Service, daemon: Daemon, until: Callable[[], bool] = lambda: False
) -> None:
    router = daemon.router
    log.info("Shunter %s is starting", __version__)
    log_routes(router)
    host, port = router.config.get("SHUNTER_METRICS_ADDRESS"), router.config.get("SHUNTER_METRICS_PORT")
    if arguments.metrics:
        host, _, port = arguments.metrics.rpartition(":")
    if port:
        from shunter.daemon.monitoring.metrics import serve_metrics

        serve_metrics(daemon, service, host.strip("[]") or "127.0.0.1", port)
    service.run(daemon, until)


def _shadow(arguments: Namespace, service: Service) -> int:
    """With `-c`, the routes are the given ones, but the queues and the router's name are still the site's."""
    from shunter.daemon.schedd.site import Site
    from shunter.daemon.schedd.view import View
    from shunter.daemon.shadow import Shadow

    def report(job: JobId, difference: str) -> None:
        print(one_line(f"job {job}: {difference}"), flush=True)

    if arguments.metrics:
        raise ShunterError("`--shadow` has no metrics")
    log_to_stderr()
    router = configured_router(arguments).refuse_if_broken()
    installed = read_config() if arguments.config else router.config
    if (name := installed.get("JOB_ROUTER_NAME")) != router.name:
        raise ShunterError(f"the installed router is named `{name}`, and this one `{router.name}`")
    with closing(View(Site.read(installed), router.name, read_only=True)) as view:
        shadow = Shadow(router, view, report)
        log_routes(router)
        service.run(shadow)
    print(f"{shadow.compared} jobs compared, {shadow.different} would be routed differently")
    return int(shadow.different > 0)
