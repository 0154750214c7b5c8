"""The worker process for one user's files: user logs, mail and sandboxes. It becomes that user for good."""

import os
import sys
import tempfile
from pathlib import Path

from shunter.classad.strings import to_bytes
from shunter.daemon.job import JobId, id_order
from shunter.daemon.schedd import library, writer
from shunter.daemon.schedd.library import LostError, RefusalError, Schedd, htcondor2
from shunter.daemon.schedd.logtail import has_ended
from shunter.daemon.workers.child import Message, answer, dispatching
from shunter.daemon.workers.identity import become


def log(ad: str, files: dict[str, str], events: list[str], mail: bool, ended: JobId = "") -> Message:
    """Write events to a job's user logs and, with `mail`, tell its owner that it has ended.

    `files` maps the attributes that name logs to their paths. `ended` is the job's id if its end may have
    been logged before; a log that has it is then skipped.
    """
    ended_in = [name for name, path in files.items() if ended and has_ended(path, id_order(ended))]
    # Each event would hang until it timed out, and the owner's other jobs with it.
    pipes = [name for name, path in files.items() if os.path.exists(path) and Path(path).is_fifo()]
    try:
        if files.keys() - {*ended_in, *pipes}:
            library.write_user_log(ad + "".join(f"\n{name} = undefined" for name in ended_in + pipes), events)
    finally:
        if mail and not ended_in:
            library.mail_exit_notice(ad)
    return {"error": f"{files[pipes[0]]} is a FIFO"} if pipes else {}


def list_input(folder: str, entries: list[str]) -> Message:
    """Expand each `dir/` in a list of input files, relative to `folder`, to the entries in that directory.

    Spooling would otherwise lose them. The reply has the new list as `entries`.
    """
    listed = []
    for entry in entries:
        is_folder = entry.endswith("/") and "://" not in entry
        listed += (
            [entry + name for name in sorted(os.listdir(os.path.join(folder, entry)))]
            if is_folder
            else [entry]
        )
    return {"entries": listed}


def upload(schedd: list[str], ad: str, proxy_name: str, proxy: str) -> Message:
    """Send a copy's input files to the schedd, with the text `proxy` as its X.509 proxy if that is named."""
    with tempfile.TemporaryDirectory() as folder:
        if proxy_name:
            path = os.path.join(folder, proxy_name)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(to_bytes(proxy))
            ad += f'\nx509userproxy = "{path}"'
        Schedd(*schedd).upload_input(ad)
    return {}


def download(schedd: list[str], copy: str) -> Message:
    """Fetch a finished copy's spooled output files from the schedd, as `condor_transfer_data` does."""
    Schedd(*schedd).api().retrieve([copy])
    return {}


def main(user: str, uid: str, gid: str, *schedd: str) -> None:
    """Become `user`, and serve requests to write user logs or transfer files.

    `uid` and `gid` are those of `condor`. A worker for transfers also gets `schedd`, which says how to reach
    the schedd, and authenticates to it as `condor` before it changes identity. A second schedd records the
    job's owner under the CE's domain, so it would refuse the local user.
    """
    library.configure()
    htcondor2.param["EVENT_LOG"] = ""
    if schedd:
        library.act_as_condor(int(uid), int(gid))
        writer.check_access(list(schedd))
    try:
        become(user)
    except (KeyError, OSError) as error:
        refusal = {"error": f"cannot act as {user}: {error}"}
        answer(lambda request: refusal, greet=True)
    else:
        expected = LostError, RefusalError, OSError, ValueError, htcondor2.HTCondorException
        handle = dispatching((log, list_input, upload, download), expected)
        # If a transfer fails because the session ended with the schedd, only a new worker can get another.
        answer(lambda request: _fatal_if_failed(handle(request)) if schedd else handle(request), greet=True)


def _fatal_if_failed(reply: Message) -> Message:
    return reply | {"fatal": "error" in reply}


if __name__ == "__main__":
    try:
        main(*sys.argv[2:])
    except (LostError, RefusalError) as error:
        sys.exit(str(error))
