"""A child process that answers requests."""

import os
import sys

import pytest

from shunter.daemon.workers.child import Child, ChildError


@pytest.mark.parametrize(("code", "problem"), [("os._exit(7)", "ended"), ("time.sleep(60)", "no answer")])
def test_a_child_that_dies_or_hangs_is_an_error(tmp_path, code, problem):
    (tmp_path / "echo.py").write_text(
        "import os, time\nfrom shunter.daemon.workers.child import answer\n"
        f"answer(lambda request: request or {code})\n"
    )
    child = Child(
        "echo", environment=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    )
    request = {"text": "\udcff\n" * 200_000}
    assert child.ask(request, 60) == request
    with pytest.raises(ChildError, match=problem):
        child.ask({}, 60 if problem == "ended" else 0.1)
    child.stop()
