"""Run the daemon on a schedd, as a CE's router."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from shunter.daemon.accounts import condor_account
from shunter.daemon.health import ConfigState
from shunter.daemon.log import LogSettings, log_as_configured, log_error
from shunter.daemon.loop import Daemon
from shunter.daemon.monitoring.monitor import Monitor
from shunter.daemon.schedd.presence import Presence, log_banner
from shunter.daemon.schedd.queue import ScheddQueue
from shunter.daemon.schedd.site import Site
from shunter.daemon.schedd.snapshot import Snapshot
from shunter.daemon.service import SIGNALS, Service, Worker, log_routes
from shunter.daemon.startup.configuration import (
    Configuration,
    configuration_at_start,
    installed_configuration,
    why_halted,
)
from shunter.daemon.startup.environment import adopt_ce_environment
from shunter.daemon.startup.saved import SavedConfiguration, has_new_failure, saved_path, write_saved
from shunter.diagnostics import Finding, ShunterError

log = logging.getLogger(__name__)

_SAVE_RETRY_DELAY = 60


class ScheddService(Service):
    """A service that also saves each configuration that it accepts, and reports to HTCondor's daemons."""

    def __init__(self) -> None:
        super().__init__(lambda: installed_configuration().router)
        self._unsaved: SavedConfiguration | None = None

    def serve(self, on_start: Callable[[Daemon, Monitor], None]) -> None:
        """Serve the schedds until a signal says to stop. `on_start` is called before the first turn."""
        try:
            adopt_ce_environment()
            problem = None
        except ShunterError as error:
            problem = error
        configuration = configuration_at_start()
        router, config = configuration.router, configuration.router.config
        log_as_configured(LogSettings.read(config), condor_account(config))
        self._snapshot = Snapshot(configuration.recording.htcondor)
        with closing(ScheddQueue(router, self._snapshot)) as self._queue:
            # The lock is held from here on, so the log and the saved file are no other router's.
            log_banner(config)
            if problem:
                log_error(problem)
            self._adopt(configuration)
            self._set_health(loaded=configuration.recording.loaded or self.health.started)
            if configuration.state is not ConfigState.NONE:
                log_routes(router)
            self.follow_reconfigs(Site.read(config).source.address_file)
            self._daemon = daemon = Daemon(router, self._queue)
            if configuration.errors:
                self._note_refusal(configuration.errors, configuration.state)
            self._monitor = Monitor(daemon.statistics, self.health)
            on_start(daemon, self._monitor)
            try:
                self.run(daemon, monitor=self._monitor)
            finally:
                daemon.close()
                self._presence.withdraw()

    def _adopt(self, configuration: Configuration) -> None:
        router = configuration.router
        self._presence = Presence(router.config, router.name, self._queue.call)
        is_good = configuration.state is ConfigState.CURRENT and not has_new_failure(configuration.recording)
        self._unsaved = configuration.recording if is_good else None
        self._next_save, self._halted = 0.0, ""

    def _reconfigure(self, worker: Worker) -> None:
        configuration = installed_configuration()
        if self.health.config_state is ConfigState.NONE:
            self._start_over()
        worker.reconfigure(configuration.router)
        self._snapshot.replace(configuration.recording.htcondor)
        config = configuration.router.config
        log_as_configured(LogSettings.read(config), condor_account(config))
        self._adopt(configuration)

    def _note_refusal(self, errors: Sequence[Finding], state: ConfigState) -> None:
        super()._note_refusal(errors, state)
        halted = why_halted(state, errors[0])
        if halted != self._halted:
            self._daemon.reconfigure(self._daemon.router, halted)
        self._halted = halted
        if halted and state is ConfigState.STALE:
            log.warning("%s", halted)

    def _before_turn(self) -> None:
        if self._unsaved and time.monotonic() >= self._next_save:
            self._save(self._unsaved)
        self._presence.maintain(self._monitor.snapshot)

    def _save(self, recording: SavedConfiguration) -> None:
        try:
            write_saved(saved_path(), recording)
        except OSError as error:
            if not self._next_save:
                log.warning("cannot save the configuration as %s: %s", saved_path(), error.strerror)
            self._next_save = time.monotonic() + _SAVE_RETRY_DELAY
        else:
            self._unsaved = None

    def _start_over(self) -> None:
        """Become a new daemon under the same process id. The lines that were skipped may change anything."""
        log.info("reloaded the configuration; starting over with it")
        self._daemon.close()
        self._queue.close()
        # The new program unblocks them once it has handlers again.
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        os.execv(sys.executable, sys.orig_argv)
