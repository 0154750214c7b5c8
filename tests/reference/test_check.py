"""`check` on collected mistakes and public configurations, with its repairs run by HTCondor's router."""

import json
import re
import shutil
from pathlib import Path

import pytest

from shunter import check
from shunter.routing.loading import load_router
from tests.lint.correct import CORRECT
from tests.lint.mistakes import MISTAKES
from tests.lint.sites import site, write
from tests.reference import tools
from tests.reference.routing import by_reference, write_jobs

EXAMPLES = Path(__file__).parents[2] / "examples/check"
ROUTES = tools.CORPUS / "routes"
PACKAGED = ROUTES / "ce-slurm.conf"
RULES = {
    "01": "requirements-equals",
    "02": "submit-keyword",
    "03": "dead-write",
    "04": "old-prefix",
    "06": "default-as-attribute",
    "08": "listed-undefined",
    "10": "stock-list-replaced",
    "12": "no-destination",
    "13": "route-dropped",
    "15": "frozen-policy",
    "16": "setting-quotes",
    "18": "token-renamed",
    "19": "proxy-only",
    "21": "pasted-expression",
    "22": "requirements-discarded",
    "23": "case-only-miss",
    "25": "bare-word",
    "26": "type-mismatch",
    "27": "slot-on-grid-route",
    "29": "old-syntax",
    "30": "block-marker",
    "32": "route-dropped",
    "33": "pasted-characters",
    "34": "pasted-characters",
    "36": "condition-sees-original",
    "38": "near-miss-name",
    "39": "implausible-walltime",
    "41": "listed-undefined",
    "42": "cores-not-forwarded",
    "43": "needs-targetuniverse",
    "44": "stock-gpu-test",
}
WITH_FIX = "01 02 03 04 06 08 10 13 15 16 18 21 25 26 27 30 32 33 34 41 43 44"
# Every error and warning on the public routes, each read and found true (model-labelled).
TRUE_MISTAKES = {
    "ce-docs-debug.conf": [("no-destination", 1)],
    "ce-docs-maxjobs-typo.conf": [("listed-undefined", 6)],
    "ce-docs-missing-heredoc.conf": [("block-marker", 1)],
    "ce-docs-pilot-env.conf": [("misspelt-setting", 1)],
    "ce-docs-set-requirements.conf": [("block-marker", 1)],
    "ce-docs-token-usermap.conf": [("unreadable-map", 2), ("misspelt-setting", 10)],
    "ce-docs-two-batch.conf": [("shadowed-route", 5)],
    "htcondor-manual-example.conf": [("bad-value", 36), ("stock-list-replaced", 31)],
    "htcondor-test-xform.conf": [("stock-list-replaced", 34), ("shadowed-route", 60), ("shadowed-route", 78)],
    "k8s-prototype.conf": [
        ("requirements-equals", 4),
        ("no-destination", 3),
        ("old-prefix", 7),
        ("old-prefix", 8),
    ],
    "nebraska-slurm-commented.conf": [("default-as-attribute", 5)],
    "osg-hosted-ce-2024-01.conf": [("old-syntax", 47), ("no-destination", 69)],
    "osg-hosted-ce-2025.conf": [("old-syntax", 48)],
}


def on_built_in_defaults(path, **options):
    return check([PACKAGED, path], **options)


def on_a_real_ce(path, defaults="ce-defaults-main.conf", **options):
    before = [ROUTES / defaults, ROUTES / "ce-condor-defaults.conf", PACKAGED]
    return check([*before, path, ROUTES / "ce-generated-env.conf"], defaults=False, **options)


either_ce = pytest.mark.parametrize("checked", [on_built_in_defaults, on_a_real_ce])


def case(number):
    (folder,) = (tools.SHARED / "mistakes").glob(f"{number}-*")
    return folder


def repaired(shunter, scratch, path, *flags):
    copy = Path(shutil.copy(path, scratch / "repaired.conf"))
    copy.chmod(0o644)
    assert "fixed" in shunter("check", "-c", copy, "--fix", "--unsafe-fixes", *flags).err
    return copy


def routed_by_reference(scratch, path, jobs):
    """Each routed job's attributes, by lower-case name."""
    if not isinstance(jobs, Path):
        write_jobs(scratch / "jobs.ads", jobs)
        jobs = scratch / "jobs.ads"
    _, ads = by_reference(tools.stock_ce_config(scratch, PACKAGED, path), jobs)
    return [{name.lower(): value for name, value in ads[job].items()} for job in sorted(ads)]


def test_every_case_is_covered():
    assert sorted(folder.name[:2] for folder in (tools.SHARED / "mistakes").iterdir()) == list(RULES)


@either_ce
@pytest.mark.parametrize("number", RULES)
def test_a_case_is_flagged_and_its_repair_is_not(number, checked):
    folder, rule = case(number), RULES[number]
    line = json.loads((folder / "case.json").read_text())["culprit_line"] or 1
    samples = {"jobs": [folder / "job.ad"], "slots": list(folder.glob("slots.ad")), "notes": True}
    # These cases have a second route only to show where the first one's jobs go.
    found = [each for each in checked(folder / "routes.conf", **samples) if each.rule != "shadowed-route"]
    shown = [each for each in found if each.severity != "note" or each.rule == "requirements-discarded"]
    assert [(each.rule, each.span[:2]) for each in shown] == [(rule, (str(folder / "routes.conf"), line))]
    assert rule not in {each.rule for each in checked(folder / "fixed.conf", **samples)}


@pytest.mark.parametrize("number", WITH_FIX.split())
def test_a_fix_gives_the_recorded_result(number, shunter, scratch):
    folder = case(number)
    job = Path(shutil.copy(folder / "job.ad", scratch))
    wanted = json.loads((folder / "case.json").read_text())["reference_fixed"]["attributes"]
    (ad,) = routed_by_reference(
        scratch, repaired(shunter, scratch, folder / "routes.conf", "--jobs", job), job
    )
    (model,) = routed_by_reference(scratch, Path(shutil.copy(folder / "fixed.conf", scratch)), job)
    names = ["routename", *map(str.lower, wanted)]
    assert [ad.get(name) for name in names] == [model.get(name) for name in names]


@pytest.mark.parametrize(
    ("example", "flagged", "jobs", "name", "before", "after"),
    [
        (
            "equals",
            [("requirements-equals", 2), ("compare-undefined", 2)],
            [{}, {"RequestGPUs": 1}, {"CUDACapability": 7.5}],
            "routename",
            ['"Gpu"', '"Gpu"', '"Gpu"'],
            ['"Cpu"', '"Gpu"', '"Gpu"'],
        ),
        ("keyword", [("submit-keyword", 3)], [{}], "batchqueue", ['""'], ['"gpu"']),
        (
            "memory",
            [("dead-write", 3)],
            [{"maxMemory": 6000}, {}],
            "requestmemory",
            ["6000", "2000"],
            ["6600", "2000"],
        ),
    ],
)
def test_the_mailing_list_s_mistakes(shunter, scratch, example, flagged, jobs, name, before, after):
    path = Path(shutil.copy(EXAMPLES / f"{example}.conf", scratch))
    for checked in (on_built_in_defaults, on_a_real_ce):
        assert [(each.rule, each.span.line) for each in checked(path)] == flagged
    assert [ad[name] for ad in routed_by_reference(scratch, path, jobs)] == before
    path = repaired(shunter, scratch, path)
    assert [ad[name] for ad in routed_by_reference(scratch, path, jobs)] == after
    assert check([path]) == []


def test_safe_fixes_change_nothing_under_the_reference(shunter, scratch):
    body = 'GridResource = "batch slurm"\nEVALSET A 1;\nEVALSET B xcount ?: 1 # note\nEVALSET C (1 + 1))'
    path = write(scratch, site(body))
    jobs = [{}, {"xcount": 8}, {"WantWholeNode": "true"}, {"WantWholeNode": '"yes"'}]
    before = routed_by_reference(scratch, path, jobs)
    assert "fixed 4 findings" in shunter("check", "-c", path, "--fix", "--notes").err
    assert len(before) == len(jobs)
    assert routed_by_reference(scratch, path, jobs) == before


@either_ce
def test_no_false_alarm_on_public_routes(checked):
    files = [
        path for path in sorted(ROUTES.iterdir()) if not path.name.startswith(("ce-defaults", "ce-generated"))
    ]
    found = {path.name: [(each.rule, each.span.line) for each in checked(path)] for path in files}
    # There the listed Condor_Pool is the packaged route, so it is the site's Condor_Poole that goes unused.
    differing = {"ce-docs-maxjobs-typo.conf": [("not-listed", 1)]} if checked is on_a_real_ce else {}
    assert {name: each for name, each in found.items() if each} == TRUE_MISTAKES | differing


@pytest.mark.parametrize("defaults", [path.name for path in sorted(ROUTES.glob("ce-defaults*"))])
def test_a_stock_ce_of_any_version_is_clean(defaults):
    assert on_a_real_ce(PACKAGED, defaults) == []
    assert on_built_in_defaults(ROUTES / defaults) == []


def test_no_false_alarm_on_public_job_transforms():
    """Beside these, their maps are not here and some are in the old syntax. Each is true (model-labelled)."""
    files = [
        each
        for each in sorted((tools.CORPUS / "transforms").glob("*.conf"))
        if b"JOB_TRANSFORM" in each.read_bytes()
    ]
    found = [(path.name, each.rule) for path in files for each in check([path], defaults=False)]
    assert [each for each in found if each[1] not in ("old-syntax", "unreadable-map")] == [
        ("chtc-project-map.conf", "unset-variable"),
        ("htcondor-manual-group-docker.conf", "unknown-map"),
        ("htcondor-test-factory.conf", "near-miss-name"),
    ]


def test_the_stock_hold_policy_gets_a_note_whose_remedy_works(tmp_path):
    (note,) = [each for each in on_a_real_ce(PACKAGED, notes=True) if each.rule == "bad-policy"]
    assert note.severity == "note"
    remedy = write(tmp_path, note.help.split("`")[1] + "\n")
    assert [each for each in on_a_real_ce(remedy, notes=True) if each.rule == "bad-policy"] == []


def test_other_spellings_on_a_real_ce(tmp_path):
    for mistake in MISTAKES:
        if not mistake.job and "ROUTE_NAMES" in mistake.text:
            found = on_a_real_ce(write(tmp_path, mistake.text))
            assert [(each.rule, each.span.line) for each in found] == [(mistake.rule, mistake.line)], (
                mistake.text
            )


def test_correct_configurations_are_clean_on_a_real_ce(tmp_path):
    for text in CORRECT:
        assert on_a_real_ce(write(tmp_path, text)) == [], text


def routes_loaded_by_reference(scratch, text):
    config = tools.stock_ce_config(scratch, ROUTES / "ce-condor-defaults.conf", write(scratch, text))
    report = tools.run("condor_job_router_info", "-config", config=config).stdout
    return len(re.findall(r"(?m)^Route \d+$", report))


def test_htcondor_loads_every_route_that_is_called_correct(scratch):
    for text in CORRECT:
        listed = len(load_router([write(scratch, text)]).routes)
        assert routes_loaded_by_reference(scratch, text) == listed > 0, text


def test_htcondor_drops_every_route_that_is_called_dropped(scratch):
    for mistake in MISTAKES:
        if mistake.rule == "route-dropped":
            assert routes_loaded_by_reference(scratch, mistake.text) == 0, mistake.text
