"""Help, completion, colour and progress."""

import os
import pty
import select
import subprocess
import sys

import pytest

from shunter.cli.main import COMMANDS, STAND_INS
from shunter.cli.render.terminal import printable
from tests.conftest import EXAMPLES

SHUNTER = [sys.executable, "-m", "shunter"]
JOB = b'ClusterId = 1\nProcId = 0\nJobUniverse = 5\nOwner = "ada"\n\n'


@pytest.mark.parametrize("command", [*COMMANDS, *STAND_INS])
def test_help_has_an_example(shunter, command):
    result = shunter(command, "--help")
    assert result.status == 0
    assert f"shunter {command} " in result.out.partition("example:")[2].replace("\n", " ")
    assert command in shunter("--help").out


def test_help_groups_the_commands_by_task(shunter):
    sections = dict(part.partition(":\n")[::2] for part in shunter("--help").out.split("\n\n"))
    assert "\n  diff " in sections["change routes safely"]
    assert "\n  rm " in sections["use the embedded queue"]


def test_an_unknown_command_lists_the_known_ones(shunter):
    result = shunter("rout")
    assert (result.status, "route" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("shunter ex", "explain"),
        ("shunter route --no", "--no-defaults"),
        ("shunter route --format x", "xml"),
        ("shunter job-router-info -mat", "-match-jobs"),
    ],
)
def test_completion(tmp_path, typed, offered):
    answer = tmp_path / "answer"
    request = {"_ARGCOMPLETE": "1", "COMP_LINE": typed, "COMP_POINT": str(len(typed))}
    subprocess.run(SHUNTER, env=request | {"_ARGCOMPLETE_STDOUT_FILENAME": str(answer)}, check=True)
    assert answer.read_text().split() == [offered]


@pytest.fixture
def terminal():
    screen, device = pty.openpty()
    yield screen, device
    os.close(screen)
    os.close(device)


@pytest.mark.parametrize(("environment", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(terminal, environment, coloured):
    screen, device = terminal
    command = [*SHUNTER, "route", "-c", "explain/equals.conf", "jobs.ads"]
    subprocess.run(command, cwd=EXAMPLES, env={"TERM": "xterm", **environment}, stderr=device, check=False)
    shown = os.read(screen, 1 << 16)
    assert b"requirements-equals" in shown
    assert (b"\x1b[" in shown) == coloured


def test_a_long_run_shows_progress(terminal):
    screen, device = terminal
    command = [*SHUNTER, "route", "-c", "site.conf", "-"]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": device}
    shown = b""
    with subprocess.Popen(command, cwd=EXAMPLES, env={"TERM": "xterm"}, **streams) as process:
        for _ in range(600):
            process.stdin.write(JOB * 500)
            if select.select([screen], [], [], 0.1)[0]:
                shown += os.read(screen, 1 << 16)
            if b" jobs" in shown:
                break
    assert b" jobs" in shown
    assert process.returncode == 0


def test_job_text_cannot_steer_the_terminal():
    assert printable("\x1b[2J\n\udc9b\u202e é\udce9") == "\\x1b[2J\\x0a\\x9b\\u202e é\udce9"
