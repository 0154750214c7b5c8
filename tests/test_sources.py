import json
import shutil

import pytest

from shunter.classad.ad import Ad
from shunter.routing.loading import load_router
from shunter.sources import Sources

SITE = """
FROM_$ENV(WORD) = variable
include : {0}/more
include ifexist : {0}/absent
include command : cat {0}/printed
CLASSAD_USER_MAPFILE_G = {0}/groups.map
JOB_ROUTER_CLASSAD_USER_MAP_NAMES = G
JOB_ROUTER_ROUTE_NAMES = A
JOB_ROUTER_ROUTE_A @=end
  TargetUniverse = 5
  include : {0}/statements
  SET Env "$(FROM_ENV)$(LATER)"
  EVALSET Seen strcat("$(INCLUDED) $(PRINTED) $(LATE:none) ", Env, " ", userMap("G", Owner), " ", Inner)
@end
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("WORD", "ENV")
    files = {
        "config.d/50.conf": SITE.format(tmp_path),
        "more": "INCLUDED = file",
        "printed": "PRINTED = command",
        "groups.map": "@include maps",
        "maps/a": "* alice map",
        "statements": 'SET Inner "statement"',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    return tmp_path


def load(site, sources):
    return load_router([site / "config.d"], allow_commands=True, sources=sources).refuse_if_broken()


def seen(router):
    job = Ad.of(
        {
            "ClusterId": 1,
            "ProcId": 0,
            "JobStatus": 1,
            "JobUniverse": 5,
            "Owner": "alice",
            "Requirements": True,
        }
    )
    return router.route(job).ad.text("Seen")


def test_a_snapshot_replays_the_whole_configuration(site, monkeypatch):
    load(site, sources := Sources(record=True))
    saved = json.dumps(sources.snapshot())
    monkeypatch.setenv("WORD", "changed")
    monkeypatch.setenv("_CONDOR_LATER", "later")
    shutil.rmtree(site)
    (site / "config.d").mkdir(parents=True)
    (site / "config.d/99.conf").write_text("a slip")
    (site / "absent").write_text("LATE = late")
    assert seen(load(site, Sources(replay=json.loads(saved)))) == '"file command none variable map statement"'


def test_recording_ends_with_the_snapshot(site):
    sources = Sources(record=True)
    saved = sources.snapshot()
    sources.read(str(site / "more"))
    assert saved == sources.snapshot() == {}


def test_a_draft_stands_in_for_its_file(site):
    sources = Sources()
    sources.drafts[str((site / "more").resolve())] = "INCLUDED = draft\r\n"
    assert seen(load(site, sources)) == '"draft command none variable map statement"'


CHECKOUT = {
    "config.d/50.conf": "include : /etc/condor-ce/maps.conf\nJOB_ROUTER_ROUTE_NAMES = A\n"
    'JOB_ROUTER_ROUTE_A @=j\nTargetUniverse = 5\nEVALSET AcctGroup userMap("G", Owner)\n@j\n',
    "maps.conf": "CLASSAD_USER_MAPFILE_G = /etc/condor-ce/groups.map\n"
    "JOB_ROUTER_CLASSAD_USER_MAP_NAMES = $(JOB_ROUTER_CLASSAD_USER_MAP_NAMES) G\n",
    "groups.map": "* cms001 group_cms\n",
}


def check_out(folder):
    for name, text in CHECKOUT.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def job(write):
    return write(
        "job.ad", 'ClusterId = 1\nProcId = 0\nJobUniverse = 5\nRequirements = true\nOwner = "cms001"\n'
    )


@pytest.mark.parametrize("inside", ["", "etc/condor-ce"])
def test_a_checkout_stands_for_the_ces_folder(shunter, tmp_path, job, inside):
    folder = check_out(tmp_path / "repo" / inside)
    assert shunter("check", "-c", folder / "config.d", "--root", "repo") == (0, "", "")
    assert 'AcctGroup = "group_cms"' in shunter("route", "--root", "repo", job).out


def test_diff_sees_a_map_that_differs_between_checkouts(shunter, tmp_path, job):
    check_out(tmp_path / "old")
    (check_out(tmp_path / "new") / "groups.map").write_text("* cms001 group_other\n")
    result = shunter(
        "diff", "--old", "old/config.d", "--new", "new/config.d", "--root", "old", "--root", "new", job
    )
    assert result.status == 1
    assert "group_other" in result.out
