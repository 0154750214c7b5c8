"""Run a hook's program, within limits on its time and output."""

import os
import pwd
import selectors
import signal
import stat
import subprocess
import time
from contextlib import suppress
from typing import IO, Any, NamedTuple

MAX_OUTPUT = 4 << 20
_STDERR_KEPT = 2000
_BLOCK = 1 << 16
_POLL_SECONDS = 0.05
# Root's hooks run as this account.
UNPRIVILEGED = "nobody"


class HookRun(NamedTuple):
    """The result of running a hook: its output, and what went wrong, if anything.

    `failure` says how it failed. `unusable` says why it was not run, such as "is not executable"; the job
    then goes on as if it had no hook. Each is empty if it does not apply. `status` is the exit status, or
    minus the signal, or None if the hook could not be started or its end was not seen.
    """

    output: str = ""
    stderr: str = ""
    failure: str = ""
    unusable: str = ""
    status: int | None = None


class _LimitError(Exception):
    """The hook has taken too long, or printed too much."""


def run_hook(path: str, text: str, timeout: float, running: set[int] | None = None) -> HookRun:
    """Run the program with `text` as its input. Whatever it leaves in its process group is then killed.

    While it runs, the id of that group is in `running`.
    """
    if problem := _why_unusable(path := os.path.abspath(path)):
        return HookRun(unusable=problem)
    running = set() if running is None else running
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    try:
        process = subprocess.Popen([path], bufsize=0, cwd="/", start_new_session=True, **pipes, **_identity())
    except (KeyError, OSError) as error:
        return HookRun(failure=f"cannot be started: {getattr(error, 'strerror', error)}")
    output, stderr, failure = bytearray(), bytearray(), ""
    with process:
        running.add(process.pid)
        try:
            _communicate(process, text.encode(errors="surrogateescape"), output, stderr, timeout)
        except _LimitError as error:
            failure = str(error)
        finally:
            kill_group(process.pid)
            running.discard(process.pid)
    if not failure and (code := process.returncode):
        failure = f"exited with status {code}" if code > 0 else f"was killed by signal {-code}"
    complaint = stderr[-_STDERR_KEPT:].decode(errors="replace").strip()
    printed = "" if failure else output.decode(errors="surrogateescape")
    return HookRun(printed, complaint, failure, status=process.returncode)


def kill_group(group: int) -> None:
    """Send SIGKILL to a hook's process group, ignoring any error."""
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)


def _identity() -> dict[str, Any]:
    if os.geteuid():
        return {}
    account = pwd.getpwnam(UNPRIVILEGED)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def _why_unusable(path: str) -> str:
    """HTCondor's tests of a hook's path. One that the user cannot reach is left to fail when it is run."""
    try:
        mode, folder_mode = os.stat(path).st_mode, os.stat(os.path.dirname(path)).st_mode
    except PermissionError:
        return ""
    except (OSError, ValueError):
        return "does not exist"
    if (mode | folder_mode) & stat.S_IWOTH:
        return "can be replaced by anyone"
    return "" if mode & stat.S_IXUSR else "is not executable"


def _communicate(
    process: "subprocess.Popen[bytes]", data: bytes, output: bytearray, stderr: bytearray, timeout: float
) -> None:
    """As `Popen.communicate`, but with a limit on the output, and not waiting for the hook's own children."""
    assert process.stdin and process.stdout and process.stderr
    deadline, unsent = time.monotonic() + timeout, memoryview(data)
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ, output)
        selector.register(process.stderr, selectors.EVENT_READ, stderr)
        while time.monotonic() < deadline:
            if not selector.get_map():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(deadline - time.monotonic())
            has_exited = process.poll() is not None
            ready = selector.select(0 if has_exited else _POLL_SECONDS)
            if has_exited and not ready:
                return
            for key, _ in ready:
                if key.data is None:
                    unsent = _feed(process.stdin, unsent)
                    if not unsent:
                        selector.unregister(process.stdin)
                        process.stdin.close()
                elif block := os.read(key.fd, _BLOCK):
                    key.data.extend(block)
                else:
                    selector.unregister(key.fd)
            if len(output) + len(stderr) > MAX_OUTPUT:
                raise _LimitError(f"printed more than {MAX_OUTPUT:,} bytes")
    raise _LimitError(f"did not finish in {timeout:g} s")


def _feed(pipe: IO[bytes], data: memoryview) -> memoryview:
    """Write what fits, and return the rest. A hook need not read its input."""
    try:
        return data[pipe.write(data) or 0 :]
    except BrokenPipeError:
        return data[:0]
