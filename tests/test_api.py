import io
import re
from pathlib import Path

import pytest

import shunter

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def in_examples(monkeypatch):
    monkeypatch.chdir(ROOT / "examples")


def test_the_manual_s_program_prints_what_it_shows(capsys):
    program, shown = re.findall(r"(?ms)^```\w+\n(.*?)^```", (ROOT / "docs/python.md").read_text())
    exec(program, {})
    assert capsys.readouterr().out == shown


def test_every_exported_name_exists():
    assert [name for name in shunter.__all__ if not hasattr(shunter, name)] == []
    assert not hasattr(shunter, "nonsense")


def test_a_broken_configuration_is_refused_unless_asked_for():
    with pytest.raises(shunter.RefusedError) as refusal:
        shunter.load_router(Path("explain/equals.conf"))
    assert refusal.value.findings == shunter.load_router("explain/equals.conf", strict=False).findings


@pytest.mark.parametrize("format", ["long", "new", "json", "jsonl", "xml"])
def test_ads_survive_a_round_trip(tmp_path, format):
    ads = list(shunter.read_ads("jobs.ads"))
    shunter.write_ads(ads, stream := io.StringIO(), format)
    (tmp_path / "ads").write_text(stream.getvalue())
    assert len(ads) == 2
    assert list(shunter.read_ads(tmp_path / "ads")) == ads


def test_a_bad_ad_raises_with_its_line(tmp_path):
    (tmp_path / "ads").write_text("a = 1\n\na = 2\nb = (\n")
    with pytest.raises(shunter.ShunterError) as failure:
        list(shunter.read_ads(tmp_path / "ads"))
    assert failure.value.span.line == 4


@pytest.mark.parametrize("expression", ["RequestGPUs > 0", "Owner > 1"])
def test_undefined_and_error_are_false(expression):
    value = shunter.evaluate(expression, shunter.Ad.of({"Owner": "a"}))
    assert value in (shunter.UNDEFINED, shunter.ERROR)
    assert not value


@pytest.mark.parametrize("spell", [str, Path, lambda path: [path], lambda path: iter([Path(path)])])
def test_paths_may_be_given_alone_or_in_a_list(spell):
    assert [job.label for job in shunter.read_jobs(spell("jobs.ads"))] == ["41.0", "42.0"]
    assert [route.name for route in shunter.load_router(spell("site.conf")).routes] == ["Gpu", "Cpu"]
    found = shunter.check(
        spell("explain/keyword.conf"), jobs=spell("jobs.ads"), slots=spell("match/slots.ads")
    )
    assert "submit-keyword" in [finding.rule for finding in found]


def test_check_reports_the_settings_that_the_daemon_would_refuse_or_ignore(tmp_path):
    (path := tmp_path / "daemon.conf").write_text(
        "JOB_ROUTER_CREATE_IDTOKEN_NAMES = b\nSHUNTER_METRICS_PORT = x\n"
    )
    found = [(each.severity, each.rule, each.span.line) for each in shunter.check(["site.conf", path])]
    assert found == [("error", "listed-undefined", 1), ("warning", "ignored-setting", 2)]


def test_check_follows_the_release_that_it_is_given(tmp_path):
    (path := tmp_path / "append.conf").write_text("SITE_NAMES = a\nSITE_NAMES += b\n")
    new, old = (shunter.check(["site.conf", path], htcondor=release) for release in ("25.14", "24.0"))
    assert (new, [each.span.line for each in old]) == ([], [2])


@pytest.mark.usefixtures("lts")
def test_subscripts_and_get_evaluate(tmp_path):
    (tmp_path / "ad").write_text(
        "Cpus = 2\nMemory = 1000 * cpus\nGpus = Absent\nSizes = {Cpus, 3}\nLoop = Loop\n"
    )
    (ad,) = shunter.read_ads(tmp_path / "ad")
    assert (ad["memory"], ad.get("Memory"), list(ad["Sizes"])) == (2000, 2000, [2, 3])
    assert (ad.get("Absent"), ad.get("Absent", 1), ad.get("Gpus", 1)) == (None, 1, shunter.UNDEFINED)
    with pytest.raises(KeyError):
        ad["Absent"]
    with pytest.raises(shunter.ShunterError, match="circular"):
        ad["Loop"]
    ad["CPUS"] = 4
    del ad["Gpus"]
    assert (ad["Memory"], "Gpus" in ad) == (4000, False)


def test_a_value_that_no_ad_can_hold_is_named():
    with pytest.raises(TypeError, match="NoneType"):
        shunter.Ad.of({"Owner": None})
