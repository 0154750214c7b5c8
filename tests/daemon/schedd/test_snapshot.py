"""The configuration that child processes read."""

import os
import subprocess

import pytest

from shunter.daemon.schedd.snapshot import Snapshot


@pytest.fixture
def snapshot():
    made = Snapshot(b"A = 1\n")
    yield made
    os.close(made.descriptor)


def test_children_read_the_snapshot_and_cannot_change_it(snapshot):
    def read():
        command = ["sh", "-c", "cat $CONDOR_CONFIG"]
        return subprocess.check_output(command, env=snapshot.environment, pass_fds=[snapshot.descriptor])

    assert read() == b"A = 1\n"
    snapshot.replace(b"A = 2\n")
    assert read() == b"A = 2\n"
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.pwrite(snapshot.descriptor, b"B", 0)
