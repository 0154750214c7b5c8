import contextlib
import io
import os
import signal
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from shunter.cli.main import main
from shunter.release import NEWEST, VARIABLE

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.daemon.queue_contract")

# A shell's background job ignores SIGINT, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Results must not depend on an HTCondor that happens to be installed. The live tests follow their bed's.
if not os.path.isdir("/bed"):
    os.environ[VARIABLE] = str(NEWEST)


@pytest.fixture
def write_hook():
    """Write shell scripts where any account can run them. Each may write in the folder `$OUT`."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (out := folder / "out").mkdir()
        out.chmod(0o777)

        def write(body, name="hook"):
            (path := folder / name).write_text(f"#!/bin/sh\nOUT={out}\n{body}\n")
            path.chmod(0o755)
            return path

        write.out = out
        yield write


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run_shunter(*arguments):
    """Run a command line in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return Result(status, out.getvalue(), err.getvalue())


@contextlib.contextmanager
def without_fast_paths():
    """Readers, routers and matchers that are made inside this block compute every result plainly."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHUNTER_FAST_PATHS", "0")
        yield


@pytest.fixture
def lts(monkeypatch):
    """Follow HTCondor 25.0, in which a circular reference stops an evaluation and `+=` does not append."""
    monkeypatch.setenv(VARIABLE, "25.0")


@pytest.fixture
def shunter():
    return run_shunter


@pytest.fixture
def scratch():
    """A folder open to all, since HTCondor's tools give up root before they read or write."""
    with tempfile.TemporaryDirectory(prefix="shunter-") as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in the working directory, which is a fresh one, and gives its name."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(errors="surrogateescape"))
        return name

    return write_file
