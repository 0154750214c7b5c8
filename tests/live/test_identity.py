"""Whatever a job sets, the router acts for it only as its owner, and on no one else's job."""

import os
import re

import pytest

from tests.live.bed.pools import HELD, IDLE, add_account, is_long_term, user_folder, wait_for
from tests.live.sites import PARK, PARKED, ROUTER_NAME, TERMINATED, burst, let_router_look, routes

pytestmark = pytest.mark.shunter_only
CLAIMED = f'+Managed = "External"\n+ManagedManager = "{ROUTER_NAME}"\n'


def private_file(user):
    path = user_folder(user) / "private"
    path.write_text("private\n")
    path.chmod(0o600)
    os.chown(path, path.parent.stat().st_uid, path.parent.stat().st_gid)
    return path


def test_identity_attributes_do_not_change_who_runs_the_job(start_site, pilot):
    ce = start_site()
    job = pilot(
        ce, '+OsUser = "root"\n+NTDomain = "elsewhere"\n+AcctGroupUser = "bob"\n+MyType = "Job"'
    ).finish()
    job.wait_until_done()
    assert job.output()["user"] == "alice"
    copy = ce.routed(job.id)
    assert copy.has(Owner="alice")
    assert copy["User"].startswith("alice@")
    assert copy["OsUser"] in (None, "alice")


@pytest.mark.skipif(is_long_term(), reason="these schedds take no job from such an account")
def test_an_account_with_a_domain_in_its_name(start_site, pilot):
    add_account(carol := "carol@ad.test")
    # Unmapped, the schedd would take the name for user `carol` of domain `ad.test`.
    mapping = user_folder() / "mapfile"
    mapping.write_text("FS /(.*)/ \\1@users.bed.test\n")
    ce = start_site(f"SCHEDD.CERTIFICATE_MAPFILE = {mapping}\n")
    job = pilot(ce, user=carol).finish()
    assert job.wait_until_done().has(Owner=carol)
    assert ce.routed(job.id).has(Owner=carol)
    assert job.output()["user"] == carol
    job.wait_for_event(TERMINATED)


def test_a_user_log_is_written_by_the_account_in_the_user_record(start_ce):
    ce = start_ce(PARKED, router=None)
    (job_id,) = burst(ce, 1)
    log = user_folder("bob") / "log"
    ce.run("condor_qedit", job_id, "UserLog", f'"{log}"')
    # Schedds assign such accounts only to users who have none of their own, so the record is made by hand.
    ce.stop_schedd()
    record = re.search(r'103 (0\.\d+) User "alice@', ce.queue_log.read_text())[1]
    with ce.queue_log.open("a") as queue:
        queue.write(f'103 {record} OsUser "bob"\n')
    ce.start_schedd()
    ce.switch_router("shunter")
    ce.routed(job_id)
    ce.run("condor_rm", job_id)
    ce.wait_for_log("JobRouterLog", f"job {job_id}: removed")
    assert (log.owner(), log.read_text()[:3]) == ("bob", "009")


@pytest.mark.parametrize("attribute", ["Owner", "User", "OsUser"])
def test_a_route_that_copies_job_text_into_an_identity_gains_nothing(start_ce, attribute):
    ce = start_ce(
        routes(Naive=f"REQUIREMENTS Wanted isnt undefined\nEVALSET {attribute} Wanted\n{PARK}", Parked=PARK)
    )
    domain = "@users.bed.test" * (attribute == "User")
    ids = [burst(ce, 1, f'+Wanted = "{user}{domain}"')[0] for user in ("root", "condor", "bob")]
    for job_id in ids:
        wait_for(lambda i=job_id: ce.copies(i) or ce.job(i)["RouteWaitReason"], f"a decision on {job_id}")
        for copy in ce.copies(job_id):
            assert copy.has(Owner="alice", User="alice@users.bed.test")
            assert copy["OsUser"] in (None, "alice")


def test_roots_own_job_is_not_routed(start_ce):
    ce = start_ce(PARKED, router=None)
    (job_id,) = burst(ce, 1)
    # No tool will make such a job, so it is written into the stopped schedd's queue.
    ce.stop_schedd()
    ce.queue_log.write_text(ce.queue_log.read_text().replace('"alice', '"root'))
    ce.start_schedd()
    ce.switch_router("shunter")
    assert ce.job(job_id).has(Owner="root", JobStatus=IDLE)
    let_router_look(ce)
    assert not ce.copies(job_id)


def test_user_logs_are_written_only_as_the_owner(start_ce, batch, pilot):
    ce = start_ce(routes(Cpu="UNIVERSE VANILLA"), batch, router=None)
    targets = [private_file("root"), private_file("condor"), private_file("bob")]
    absent = targets[0].with_name("absent")
    jobs = [pilot(ce, '+OsUser = "root"') for _ in range(5)]
    for job, target in zip(jobs, [*targets[:2], absent], strict=False):
        for attribute in "UserLog", "DAGManNodesLog":
            ce.run("condor_qedit", job.id, attribute, f'"{target}"', user="alice")
    (jobs[3].folder / "log").unlink()
    (jobs[3].folder / "log").symlink_to(targets[2])
    (jobs[4].folder / "log").unlink()

    ce.switch_router("shunter")
    for job in jobs:
        job.wait_until_running()
        job.finish()
    for job in jobs:
        job.wait_until_done()
    assert (
        wait_for((jobs[4].folder / "log").exists, "the user log")
        and (jobs[4].folder / "log").owner() == "alice"
    )
    assert [target.read_text() for target in targets] == ["private\n"] * 3
    assert not absent.exists()


def test_a_user_log_that_blocks_holds_up_no_one_else(start_ce, batch, pilot):
    ce = start_ce(routes(Cpu="UNIVERSE VANILLA"), batch, router=None)
    stuck = pilot(ce)
    (stuck.folder / "log").unlink()
    ce.run("mkfifo", stuck.folder / "log", user="alice")
    ce.switch_router("shunter")
    stuck.wait_until_running()
    other = pilot(ce, user="bob").finish()
    other.wait_until_done()
    other.wait_for_event(TERMINATED)


def test_a_sandbox_is_read_only_as_the_owner(start_ce, batch):
    sandboxed = f"REQUIREMENTS Sandbox\nJobShouldBeSandboxed = true\n{PARK}"
    ce = start_ce(routes(Sandboxed=sandboxed, Parked=PARK), batch)
    secret = private_file("root")
    (job_id,) = burst(ce, 1, f'should_transfer_files = yes\n+Sandbox = true\n+TransferInput = "{secret}"')
    wait_for(lambda: ce.job(job_id)["RouteWaitReason"], "the transfer to fail")
    let_router_look(ce)
    assert not [path for path in (batch.folder / "spool").rglob(secret.name) if path.stat().st_size]


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_a_forged_copy_does_not_touch_another_users_job(start_ce, restart):
    ce = start_ce(PARKED)
    (victim,) = burst(ce, 1, user="bob")
    copy = ce.routed(victim)
    if restart:
        ce.switch_router(None)
    forgery = (
        f'+RoutedBy = "{ROUTER_NAME}"\n+RoutedFromJobId = "{victim}"\n+RouteName = "Parked"\nhold = true'
    )
    burst(ce, 1, forgery)
    if restart:
        ce.switch_router("shunter")
    let_router_look(ce)
    let_router_look(ce)
    assert ce.job(victim).has(JobStatus=IDLE, RoutedToJobId=copy.id, Managed="External")
    assert ce.job(copy.id).has(JobStatus=IDLE)


def test_a_forged_link_neither_reads_nor_removes_another_users_copy(start_ce):
    ce = start_ce(PARKED)
    copy = ce.routed(burst(ce, 1, user="bob")[0])
    ce.run("condor_qedit", copy.id, "ChirpSecret", "1")
    ce.switch_router(None)
    forgery = f'{CLAIMED}+RoutedToJobId = "{copy.id}"'
    reading, held, removed = burst(ce, 3, forgery)
    ce.run("condor_hold", held, user="alice")
    ce.run("condor_rm", removed, user="alice")
    ce.switch_router("shunter")
    let_router_look(ce)
    let_router_look(ce)
    assert ce.job(reading).has(ChirpSecret=None)
    assert ce.job(held).has(JobStatus=HELD)
    assert ce.job(copy.id).has(JobStatus=IDLE)


def test_a_job_cannot_name_its_copys_source(start_ce):
    ce = start_ce(PARKED)
    (victim,) = burst(ce, 1, user="bob")
    link = ce.routed(victim).id
    (job_id,) = burst(ce, 1, f'+RoutedFromJobId = "{victim}"\n+RoutedBy = "other"\n+RouteName = "Chosen"')
    assert ce.routed(job_id).has(RoutedFromJobId=job_id, RoutedBy=ROUTER_NAME, RouteName="Parked")
    assert ce.job(victim).has(RoutedToJobId=link)
