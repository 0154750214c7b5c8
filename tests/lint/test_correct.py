import pytest

from shunter import check
from tests.lint.correct import CORRECT
from tests.lint.sites import job_text, write


@pytest.mark.parametrize("text", CORRECT, ids=range(len(CORRECT)))
def test_a_correct_configuration_prints_nothing(text, tmp_path, shunter):
    path, job = write(tmp_path, text), write(tmp_path, job_text("PilotMemory = 2000\nCores = 1"), "job.ad")
    assert shunter("check", "-c", path) == (0, "", "")
    # Many of these sites have no route for so plain a job.
    assert [each for each in check([path], jobs=[job]) if each.rule != "unrouted-job"] == []
