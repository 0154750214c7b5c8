"""The directives that Shunter predicts are the ones that HTCondor's grid manager and blahp write."""

import re
import shutil
from pathlib import Path

import pytest

from tests.batch.cases import CASES
from tests.live.bed.pools import user_folder, wait_for

USER = "bob"
FIXED = ["#SBATCH -o /dev/null", "#SBATCH -e /dev/null"]
# When it keeps a script, the blahp also keeps the wrapper's output, which would otherwise go to /dev/null.
KEPT_OUTPUT = r"\S+\.debug/wrapper\.std(?:out|err)"


@pytest.fixture
def saved_scripts():
    """Have the blahp keep each script that it writes, even one that Slurm rejects."""
    folder, settings = user_folder(USER), Path(f"~{USER}/.blah").expanduser()
    settings.mkdir()
    (settings / "user.config").write_text(f"blah_debug_save_submit_info={folder}\n")

    def read():
        texts = [
            re.sub(KEPT_OUTPUT, "/dev/null", path.read_text()) for path in folder.glob("*/submit.script")
        ]
        return {int(found[1]): text for text in texts if (found := re.search(r"case-(\d+)-end", text))}

    yield read
    shutil.rmtree(settings)


def test_the_cases_hold_for_the_real_adaptor(start_ce, saved_scripts):
    ce = start_ce("", router=None)
    for number, (attributes, _, _) in enumerate(CASES):
        description = (
            "universe = grid\ngrid_resource = batch slurm\nexecutable = /bin/true\n"
            f"arguments = case-{number}-end\n" + "".join(f"+{line}\n" for line in attributes.split("; "))
        )
        ce.submit(description + "queue\n", user=USER)
    wait_for(lambda: len(saved_scripts()) == len(CASES), "a script for each job")
    scripts = saved_scripts()
    written = {case[0]: re.findall(r"(?m)^#SBATCH.*", scripts[number]) for number, case in enumerate(CASES)}
    assert written == {case[0]: FIXED + [f"#SBATCH {directive}" for directive in case[1]] for case in CASES}
