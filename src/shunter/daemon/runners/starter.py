"""The parent of one local job. It outlives the daemon, and records how the job ends.

It runs as a script, with only the standard library, so that it starts quickly. Its argument is a descriptor
of the job's run file, on which the daemon has taken a lock that lasts until this process ends. So nobody
needs a process id, which might have been reused, to tell whether the job is alive or to stop it.

A run file holds a byte that asks for a stop, a record of progress padded to a fixed size, and the job.
"""

import ctypes
import errno
import json
import os
import signal
import sys
import time
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STOP = b"!"
RECORD_AT, JOB_AT = 1, 512
_PR_SET_PDEATHSIG = 1
_LOOK_EVERY = 0.2
_ENDING = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


def _record(run: int, progress: dict[str, object]) -> None:
    """Write the progress record over one sector, which is atomic and mostly needs no free space."""
    while True:
        try:
            os.pwrite(run, json.dumps(progress).encode().ljust(JOB_AT - RECORD_AT), RECORD_AT)
            return os.fsync(run)
        except OSError:
            time.sleep(1)


def _exec_job(job: "dict[str, Any]", complaints: int) -> None:
    """In the child, set up and execute the job. On failure, write the step and errno to `complaints`."""
    step = "folder"
    try:
        os.setsid()
        # A job that nobody watches could be released, and so run twice.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.chdir(job["folder"])
        step = "input"
        os.dup2(os.open(job["input"], os.O_RDONLY), 0)
        writing = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
        step = "output"
        os.dup2(os.open(job["output"], writing, 0o666), 1)
        step = "error"
        os.dup2(os.open(job["error"], writing, 0o666), 2)
        step = "scratch"
        os.environ["PATH"] = os.defpath
        if any(os.spawnvp(os.P_WAIT, words[0], words) for words in job["staging"]):
            raise OSError(errno.EIO, "")
        os.chdir(job["scratch"] or ".")
        step = "command"
        os.execve(job["command"][0], job["command"], job["environment"])
    except (OSError, ValueError) as error:
        os.write(complaints, f"{step} {getattr(error, 'errno', errno.EINVAL)}".encode())
    finally:
        os._exit(127)


def _watch(run: int, pid: int, soft_signal: int, grace: float) -> bool:
    """Wait for the job's end, and say whether it was made to end. Until it is reaped, its id is its own."""
    deadline = None
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        received = signal.sigtimedwait({signal.SIGCHLD, *_ENDING}, _LOOK_EVERY)
        if deadline is None and (os.pread(run, 1, 0) == STOP or (received and received.si_signo in _ENDING)):
            deadline = time.monotonic() + grace
            os.kill(pid, soft_signal)
        elif deadline is not None and time.monotonic() > deadline:
            os.kill(pid, signal.SIGKILL)
    return deadline is not None


def main(run: int) -> None:
    """Start one local job, wait for it, and record its start and end.

    `run` is the descriptor of the run file, which describes the job as JSON and receives those records.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *_ENDING})
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.set_inheritable(run, False)
    job = json.loads(os.pread(run, os.fstat(run).st_size, JOB_AT))
    # On disk before the job can start, so that not even a power cut starts it twice.
    progress: dict[str, object] = {"began": int(time.time())}
    _record(run, progress)
    reading, writing = os.pipe2(os.O_CLOEXEC)
    if not (pid := os.fork()):
        _exec_job(job, writing)
    os.close(writing)
    _record(run, progress := progress | {"pid": pid})
    stopped = _watch(run, pid, job["signal"], job["grace"])
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    if complaint := os.read(reading, 100).decode().split():
        progress |= {"failed": complaint[0], "errno": int(complaint[1])}
    elif stopped:
        progress["stopped"] = True
    else:
        code = os.waitstatus_to_exitcode(status)
        progress["exited"] = [code, int(time.time()), usage.ru_utime, usage.ru_stime, usage.ru_maxrss]
    _record(run, progress)


if __name__ == "__main__":
    main(int(sys.argv[1]))
