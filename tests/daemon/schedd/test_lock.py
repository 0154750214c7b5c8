"""The instance lock."""

import os
import subprocess
import sys

from shunter.daemon.accounts import current_account
from shunter.daemon.schedd.lock import take_lock


def test_the_lock_keeps_out_a_second_process(tmp_path):
    descriptor = take_lock(str(tmp_path / "lock"), current_account())
    code = f"import fcntl; fcntl.lockf(open({str(tmp_path / 'lock')!r}, 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 1
    os.close(descriptor)
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
