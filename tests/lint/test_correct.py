import pytest

from tests.lint.correct import CORRECT
from tests.lint.sites import job_text, write


@pytest.mark.parametrize("text", CORRECT, ids=range(len(CORRECT)))
def test_a_correct_configuration_prints_nothing(text, tmp_path, shunter):
    path, job = write(tmp_path, text), write(tmp_path, job_text(), "job.ad")
    assert shunter("check", "-c", path) == (0, "", "")
    assert shunter("check", "-c", path, "--jobs", job) == (0, "", "")
