"""The client process, which talks to HTCondor's daemons. A crash in the library ends only this process."""

import os
import sys

from shunter.daemon.schedd import library, writer
from shunter.daemon.schedd.library import LostError, RefusalError, Schedd, classad2, htcondor2
from shunter.daemon.workers.child import Message, answer, dispatching


def reschedule(schedd: list[str]) -> Message:
    """Ask the schedd to look for new jobs to run."""
    Schedd(*schedd).api().reschedule()
    return {}


def keep_alive(timeout: int) -> Message:
    """Tell condor_master that the daemon is alive, and will say so again within `timeout` seconds."""
    htcondor2.send_alive(pid=os.getppid(), timeout=timeout)
    return {}


def advertise(ad: str, command: str) -> Message:
    """Send an ad, as text in new syntax, to the collector. `command` says to update or to invalidate it."""
    # Not `parseOne`: in bindings built for Python 3.13 or later, that fails under an earlier Python.
    parsed = classad2.ClassAd(ad)
    parsed.update({"CondorVersion": htcondor2.version(), "CondorPlatform": htcondor2.platform()})
    htcondor2.Collector().advertise([parsed], command)
    return {}


def log_globally(entries: list[tuple[str, list[str]]]) -> Message:
    """Write jobs' events to EVENT_LOG. The jobs' ads must name no log of their own."""
    for ad, events in entries:
        library.write_user_log(ad, events)
    return {}


if __name__ == "__main__":
    library.configure()
    library.act_as_condor(*map(int, sys.argv[2:]))
    queue_operations = writer.apply, writer.settle, writer.check_access, reschedule
    operations = *queue_operations, keep_alive, advertise, log_globally
    answer(dispatching(operations, (LostError, RefusalError, htcondor2.HTCondorException)))
