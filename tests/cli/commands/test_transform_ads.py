import json

import pytest

ADS = 'ClusterId = 1\nOwner = "ada"\nn = 7\n\nClusterId = 2\nOwner = "bob"\nn = 8\n\n'


@pytest.fixture
def transform(shunter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CONDOR_CONFIG", "config")

    def run(rules, *flags, ads=ADS, config=""):
        for name, text in (("rules", rules), ("ads", ads), ("config", config)):
            (tmp_path / name).write_text(text)
        return shunter("transform-ads", "-rules", "rules", *flags, "ads")

    return run


def values(result, name="x"):
    return [line.partition(" = ")[2] for line in result.out.split("\n") if line.startswith(f"{name} = ")]


def test_success_is_status_0(transform):
    result = transform("EVALSET x n * 2\n")
    assert (result.status, values(result), result.err) == (0, ["14", "16"], "")


def test_an_ad_that_fails_the_requirements_is_printed_unchanged(transform):
    result = transform("REQUIREMENTS n == 8\nSET x 1\n")
    assert (values(result), values(result, "n")) == (["1"], ["7", "8"])


def test_variables_from_the_command_line_reach_statements_and_the_loop(transform):
    result = transform('SET x "$(word)$(Step)"\nTRANSFORM $(times)\n', "word=a", "times = 2")
    assert values(result) == ['"a0"', '"a1"'] * 2


def test_variables_do_not_leak_between_ads(transform):
    assert values(transform('v = $(v)a\nSET x "$(v)"\n', "v=s")) == ['"sa"', '"sa"']


@pytest.mark.parametrize(
    ("loop", "expected"),
    [
        ("in (a b)", ["a 0 0 rules", "b 1 1 rules"]),
        ("in [1:] (a b)", ["b 1 0 rules"]),
        ("from (\na\n# skipped\nb\n)", ["a 0 0 rules", "b 1 1 rules"]),
        ("matching ad*", ["ads 0 0 rules"]),
        ("in ()", [" 0 0 rules"]),
    ],
)
def test_loops(transform, loop, expected):
    result = transform(f'SET x "$(Item) $(ItemIndex) $(XFormId) $(RulesFile)"\nTRANSFORM {loop}\n')
    assert values(result) == [f'"{each}"' for each in expected] * 2


def test_old_syntax_runs_in_its_own_order(transform):
    old = 'JOB_TRANSFORM_T = [ eval_set_y = x; eval_set_x = k * $(TWO); k = 3; delete_n = 0; copy_n = "m" ]\n'
    for result in (
        transform("", "-jobt", "T", config=f"TWO = 2\n{old}"),
        transform(f"TWO=2\n{old}", "-jobt", "T"),
    ):
        assert [values(result, name)[:1] for name in "xymn"] == [["6"], ["6"], ["7"], []]


def test_output_follows_the_input_on_request(transform):
    result = transform("SET x 1\n", "-out:auto,nosort", "-", ads='[{"n": 1}]')
    assert json.loads(result.out) == [{"n": 1, "x": 1}]


def test_verbose_names_each_line(transform):
    assert "rules:2: SET x 1" in transform("\nSET x 1\n", "-v").err


def test_a_bad_ad_stops_no_other(transform):
    result = transform("SET x 1\n", ads="n = (\n\nn = 2\n")
    assert (result.status, values(result, "n")) == (2, ["2"])
    assert "ads:1" in result.err


def test_a_failed_ad_stops_no_other(transform):
    result = transform("EVALMACRO bad n == 7\nif $(bad)\nerror : no sevens\nendif\nSET x 1\n")
    assert (result.status, values(result, "n")) == (1, ["8"])
    assert "rules:3" in result.err
    assert "ads:1" in result.err


def test_a_skipped_statement_is_reported_once(transform):
    result = transform("SET x $(nothing) && 1\n")
    assert (result.status, result.err.count("was skipped")) == (0, 1)


def test_job_text_is_not_expanded(transform):
    result = transform('SET x "$(MY.s)"\n', ads='s = "$(SECRET)"\n', config="SECRET = key\n")
    assert values(result) == ['"$(SECRET)"']


@pytest.mark.parametrize(
    ("rules", "flags", "expected"),
    [
        ("SET x 1\nSETT y 2\n", [], "rules:2"),
        ("SET x 1\nTRANSFORM a in (\n", [], "rules:2"),
        ("SET x 1\nTRANSFORM 2\n", ["-rules", "rules"], "follows a TRANSFORM loop"),
        ("JOB_TRANSFORM_T @=e\n[ a = 1;\n b = ; ]\n@e\n", ["-jobt", "T"], "rules:3"),
        ("SET x 1\n", ["-out", "ads"], "both input and output"),
        ("SET x 1\n", ["-out", "rules"], "both input and output"),
        ("SET x 1\n", ["-out:yaml", "-"], "not a format"),
        ("SET x 1\n", ["a b=1"], "neither a file nor"),
        ("SET x 1\n", ["-rules", "missing"], "cannot read"),
    ],
)
def test_unusable_input(transform, rules, flags, expected):
    result = transform(rules, *flags)
    assert (result.status, result.out) == (2, "")
    assert expected in result.err
