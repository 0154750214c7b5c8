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
