"""Check that HTCondor's library behaves as `library` assumes, and print its version. Contacts no daemon."""

import operator
import os
import sys

from shunter.daemon.memfd import memfd_create
from shunter.diagnostics import ShunterError

# What the client and the workers use of `htcondor2`.
_PUBLIC_API = """
    Collector.advertise Collector.locate DaemonType.Schedd HTCondorException JobAction.Remove
    Schedd.act Schedd.query Schedd.reschedule Schedd.retrieve platform send_alive
    """
_SETTINGS = {"SHUNTER_SELF_TEST": "passed", "EVENT_LOG": "", "DEFAULT_USERLOG_FORMAT_OPTIONS": "ISO_DATE"}


def main() -> None:
    """Test that HTCondor's library fits our `ctypes` calls: print its version, or exit with the fault.

    Importing `library` looks up every symbol. The calls then check return types and object layouts.
    """
    from shunter.daemon.schedd import library

    operator.attrgetter(*_PUBLIC_API.split())(library.htcondor2)
    library.configure()
    for name, value in _SETTINGS.items():
        library.htcondor2.param[name] = value
    if b"SHUNTER_SELF_TEST = passed\n" not in library.settings_file():
        sys.exit("its settings cannot be listed")
    if library.classad2.ClassAd("[A = 1]").printOld().strip() != "A = 1":
        sys.exit("it cannot parse and print an ad")
    errors = library.ErrorStack()
    errors.push(7, "seven")
    if errors.pop_all() != [(7, "seven")] or errors.pop_all():
        sys.exit("its error stack has an unknown layout")
    log = memfd_create("log")
    job = f'ClusterId = 12\nProcId = 3\nUserLog = "/proc/self/fd/{log}"'
    library.write_user_log(job, ["EventTypeNumber = 1"])
    if not os.pread(log, 100, 0).startswith(b"001 (012.003."):
        sys.exit("it does not write a user log")
    print(library.VERSION)


if __name__ == "__main__":
    try:
        main()
    except (ShunterError, AttributeError) as error:
        sys.exit(str(error))
