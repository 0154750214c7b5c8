import json


def test_prints_the_ads_and_warns(shunter, tmp_path):
    (path := tmp_path / "job.sub").write_text("executable = a\nbatch_queue = short\n+N = $(Step)\nqueue 2\n")
    status, out, err = shunter("submit", "--dry-run", "--format", "json", path)
    assert status == 0
    assert [(ad["ProcId"], ad["N"]) for ad in json.loads(out)] == [(0, 0), (1, 1)]
    assert "warning[no-effect]" in err
    assert f"{path}:2" in err


def test_a_broken_file(shunter, tmp_path):
    (path := tmp_path / "job.sub").write_text("executable = a\nrequest_cpus = (\nqueue\n")
    status, out, err = shunter("submit", "--dry-run", path)
    assert (status, out) == (2, "")
    assert f"{path}:2" in err
