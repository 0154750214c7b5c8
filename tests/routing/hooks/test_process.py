import os

import pytest

from shunter.routing.hooks.process import HookRun, run_hook
from tests.daemon.embedded.site import is_alive, wait_for

LARGE = "é\udcff\n" * 200_000


@pytest.mark.parametrize(
    ("body", "run"),
    [
        ("cat", HookRun(LARGE, status=0)),
        ("echo out; echo err >&2", HookRun("out\n", "err", status=0)),
        ("echo out; exit 3", HookRun(failure="exited with status 3", status=3)),
        ("echo out; kill -9 $$", HookRun(failure="was killed by signal 9", status=-9)),
        ("yes", HookRun(failure="printed more than 4,194,304 bytes", status=-9)),
        ("exec >&- 2>&- <&-; sleep 0.1; exit 2", HookRun(failure="exited with status 2", status=2)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_comes_of_a_run(write_hook, body, run):
    assert run_hook(str(write_hook(body)), LARGE, 100) == run


@pytest.mark.parametrize("closes", ["", "exec >&- 2>&-;"])
def test_a_hook_that_hangs_is_stopped(write_hook, closes):
    assert run_hook(str(write_hook(f"{closes} sleep 1000")), "", 0.2).failure == "did not finish in 0.2 s"


def test_what_a_hook_leaves_running_is_not_waited_for_but_killed(write_hook):
    run = run_hook(str(write_hook("sleep 1000 & echo $!")), "", 100)
    wait_for(lambda: not is_alive(int(run.output)), "the hook's child to end")


def test_a_hook_never_runs_as_root(write_hook):
    uid, *groups = map(int, run_hook(str(write_hook("id -u; id -G")), "", 100).output.split())
    assert uid and (os.getuid() == uid or 0 not in groups)


def test_a_path_that_htcondor_refuses_is_not_run(write_hook):
    hook = write_hook("exit 1")
    assert run_hook(f"{hook}.gone", "", 100) == HookRun(unusable="does not exist")
    for path, mode, problem in (
        (hook, 0o644, "not executable"),
        (hook, 0o757, "anyone"),
        (hook.parent, 0o777, "anyone"),
    ):
        path.chmod(mode)
        assert problem in run_hook(str(hook), "", 100).unusable
        path.chmod(0o755)
