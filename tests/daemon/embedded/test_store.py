"""The stored format."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.classad.ad import Ad
from shunter.daemon.embedded.record import pack, unpack
from shunter.daemon.embedded.store import Store
from tests.daemon.embedded.site import is_alive, wait_for

TEXT = st.text(st.sampled_from('a "\\\n\r[:null\u00e9\udcff'), max_size=6)
ADS = st.dictionaries(
    st.sampled_from(["A", "B", "c", "null"]), TEXT | st.integers(-5, 5) | st.booleans()
).map(Ad.of)


def execute(site, script):
    site.state.mkdir(0o700, exist_ok=True)
    with closing(sqlite3.connect(site.state / "queue.db")) as database:
        database.executescript(script)


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@given(ADS, ADS)
def test_an_ad_comes_back_as_it_was_stored(ad, base):
    assert unpack(pack(ad, base).encode("ascii").decode(), base) == ad


def test_an_expression_too_deep_to_read_back_becomes_an_error():
    stored = json.dumps({"deep": ["Deep", "(" * 1000 + "1" + ")" * 1000]})
    assert unpack(stored, Ad()).text("Deep") == "error"


def test_format_1_still_opens_and_its_jobs_go_on(site):
    """The dump is frozen. A new format gets a dump of its own, beside this one."""
    execute(site, Path(__file__).with_name("format-1.sql").read_text())
    before = [(job["status"], job["route"], job["exit_code"]) for job in site.jobs().values()]
    assert before == [
        ("completed", "Here", 3),
        ("running", "Here", None),
        ("idle", "Here", None),
        ("held", "", None),
        ("removed", "", None),
        ("idle", "", None),
    ]
    assert site.ad("1.2")["Note"] == "two\nlines\\"
    site.run("release", "1.3")
    site.drain()
    assert [job["exit_code"] for job in site.jobs().values()] == [3, None, 5, 6, None, 8]
    assert "unknown" in site.jobs()["1.1"]["reason"]
    assert site.submit_pilots() == ["3.0"]


@pytest.mark.parametrize("command", ["q", "submit -", "rm --all", "serve -c site.conf"])
def test_a_newer_format_is_refused_untouched(site, command):
    site.submit_pilots()
    execute(site, "PRAGMA user_version = 2; ALTER TABLE jobs RENAME TO tasks")
    before = contents(site.state)
    assert "has format 2" in site.run(*command.split(), status=2).stderr
    assert contents(site.state) == before


def test_another_file_is_refused_untouched(site):
    execute(site, "CREATE TABLE recipes (name)")
    before = contents(site.state)
    assert "is not a Shunter queue" in site.run("q", status=2).stderr
    assert contents(site.state) == before
    site.write("state/queue.db", "plain text, and long enough to be looked at" * 20)
    assert "not a database" in site.run("q", status=2).stderr


HELD_JOBS = "executable = /bin/true\nhold = true\nqueue 2\n"


@pytest.mark.parametrize(
    ("kept", "left"), [(3, "1.1 2.1 3.0 3.1"), (0, "2.1"), ("", "1.0 1.1 2.0 2.1 3.0 3.1")]
)
def test_the_jobs_that_finished_first_are_pruned_and_their_ids_stay_used(site, kept, left):
    for _ in range(3):
        site.submit(HELD_JOBS)
    for jobs in ("1.0", "2.0", "3", "1.1"):
        site.run("rm", jobs)
    site.configure(f"SHUNTER_MAX_FINISHED_JOBS = {kept}")
    site.drain()
    assert list(site.jobs()) == left.split()
    with closing(Store(site.state)) as store:
        assert [job.id for job in store.jobs(finished=True)] == left.split()
        assert {number for (number,) in store.query("SELECT id FROM bases")} == {
            int(id[0]) for id in left.split()
        }
    assert site.submit(HELD_JOBS) == ["4.0", "4.1"]


def test_pruning_spares_an_end_that_the_daemon_has_not_read_and_upsets_no_reader(site):
    for _ in range(2):
        site.submit(HELD_JOBS)
    site.run("rm", "1")
    with closing(Store(site.state)) as daemon, closing(Store(site.state)) as reader:
        seen = daemon.fact("revision")
        site.run("rm", "2")
        listing = reader.jobs(finished=True)
        assert daemon.prune(0, seen) == 2
        assert [job.id for job in listing] == ["2.0", "2.1"]


@pytest.mark.parametrize(
    "damage",
    [
        "jobs SET ad = 'x' || substr(ad, 2)",
        "jobs SET ad = '[]'",
        "jobs SET ad = CAST(x'7bff7d' AS TEXT), program = 7, status = 77",
        """jobs SET ad = '{"cmd": "Cmd = \\"open", "a": 1}'""",
        """jobs SET ad = '{"jobstatus": "JobStatus"}'""",
        "jobs SET copy = '{}', runner = 'locak'",
        "jobs SET base = 99",
        "jobs SET finished = 7, ad = ''",
        "jobs SET finished = 1, ad = ''",
        "bases SET ad = substr(ad, 1, 50)",
    ],
)
def test_a_damaged_row_is_reported_and_can_be_removed_and_the_other_jobs_run(site, damage):
    for _ in range(2):
        site.submit("executable = /bin/true\nqueue\n")
    execute(site, f"UPDATE {damage} WHERE rowid = (SELECT min(rowid) FROM {damage.split()[0]})")
    assert "cannot be read" in site.ad("1.0")["HoldReason"]
    site.drain()
    assert site.read("serve.log").count("job 1.0: its record in queue.db cannot be read") == 1
    assert [job["status"] for job in site.jobs().values()] == ["damaged", "completed"]
    site.run("rm", "1.0")
    assert [job["status"] for job in site.jobs().values()] == ["removed", "completed"]


@pytest.mark.parametrize("damage", ["proc = 'x'", "cluster = NULL", "cluster = -1"])
@pytest.mark.parametrize("serves_first", [True, False])
def test_a_row_whose_id_is_damaged_gets_one_in_cluster_0(site, damage, serves_first):
    for _ in range(2):
        site.submit("executable = /bin/true\nqueue\n")
    execute(site, f"UPDATE jobs SET {damage} WHERE cluster = 1; INSERT INTO events VALUES (9, 5, 'x', 7)")
    if serves_first:
        site.drain()
    assert site.jobs()["0.1"]["status"] == "damaged"
    site.run("rm", "0.1")
    site.drain()
    assert {id: job["status"] for id, job in site.jobs().items()} == {"0.1": "removed", "2.0": "completed"}


def test_a_damaged_job_that_is_running_runs_on_until_it_is_removed(site):
    site.submit_pilots()
    daemon = site.serve()
    ((_, pid),) = site.starts(1)
    site.wait_for_job("1.0", "running")
    daemon.kill()
    daemon.wait()
    execute(site, "UPDATE jobs SET copy = 'x'")
    site.serve()
    site.wait_for_job("1.0", "damaged")
    assert "is damaged, so it cannot be released" in site.run("release", "1.0", status=1).stderr
    assert is_alive(pid)
    site.run("rm", "1.0")
    wait_for(lambda: not is_alive(pid), "the job to stop")
    wait_for(lambda: not site.ask(), "the job to leave the queue")
