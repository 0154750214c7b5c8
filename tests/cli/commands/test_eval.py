import json

import pytest


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs").write_text("Cpus = 2\n\nCpus = Cpus\n\nCpus = (\n\nCpus = 4\n")
    (tmp_path / "slot").write_text('[{"Memory": 8000}]')
    (tmp_path / "empty").write_text("")


def test_alone(shunter):
    assert shunter("eval", 'strcat("a", 1 + 1)') == (0, '"a2"\n', "")
    assert shunter("eval", "(-x)") == (0, "undefined\n", "")


@pytest.mark.usefixtures("lts")
def test_a_bad_ad_does_not_stop_the_others(shunter):
    result = shunter("eval", "TARGET.Memory / Cpus", "--ad", "jobs", "--target", "slot")
    assert (result.status, result.out) == (2, "4000\n2000\n")
    assert all(part in result.err for part in ("circular", "jobs:3", "jobs:5"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5", {"type": "real", "value": 1.5, "text": "1.5"}),
        ("x", {"type": "undefined", "value": None, "text": "undefined"}),
        ("0.0 / 0", {"type": "real", "value": None, "text": 'real("NaN")'}),
        ("{1}", {"type": "list", "value": None, "text": "{ 1 }"}),
    ],
)
def test_json(shunter, text, expected):
    assert json.loads(shunter("eval", text, "--format", "json").out) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a = 1"], "at character 3"),
        (["1", "--ad", "empty"], "holds no ad"),
        (["1", "--ad", "absent"], "absent"),
        (["1", "--target", "jobs"], "takes one ad"),
    ],
)
def test_unusable_input(shunter, arguments, message):
    result = shunter("eval", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
