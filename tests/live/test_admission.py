"""A submit file gives the job that a real schedd queues, or both reject it."""

import shunter
from shunter.classad.formats.files import require_ads
from tests.conftest import run_shunter
from tests.live.bed.pools import Pool, user_folder, wait_for
from tests.live.bed.realce import HOST, Factory

DAEMONS = "DAEMON_LIST = MASTER COLLECTOR SCHEDD\n"
RULES = """\
JOB_DEFAULT_REQUESTMEMORY = 3000
APPEND_REQUIREMENTS = TARGET.HasScratch =?= true
JOB_TRANSFORM_NAMES = Floor Missing Big
JOB_TRANSFORM_Floor @=end
  EVALSET RequestCpus max({RequestCpus, 2})
  size = small
  SET Who "$(MY.Owner)"
@end
JOB_TRANSFORM_Big @=end
  REQUIREMENTS RequestCpus > 4
  SET Size "not $(size)"
  RENAME Mine Moved
  DELETE Unwanted
  SET Twice 2
  RENAME /^Twi.*/ Was\\0
  if defined MY.Stop
    error : stopped
  endif
@end
SUBMIT_REQUIREMENT_NAMES = Soft Disk Kind
SUBMIT_REQUIREMENT_Soft = JOB.RequestCpus < 8
SUBMIT_REQUIREMENT_Soft_IS_WARNING = true
SUBMIT_REQUIREMENT_Disk = RequestDisk >= 2000 && SCHEDD.RequestDisk is undefined
SUBMIT_REQUIREMENT_Disk_REASON = strcat("ask for more disk, ", Owner)
SUBMIT_REQUIREMENT_Kind = isUndefined(Odd) || MY.Odd > 0
"""
COMMANDS = {
    "request_disk = 1G": True,
    "request_disk = 1G\nrequest_cpus = 16\n+Mine = 1\n+Unwanted = 1\n+Twice = 1\nrequirements = HasAvx": True,
    "request_disk = 1M": False,
    "request_disk = 1G\n+Odd = 1": False,
    "request_disk = 1G\nrequest_cpus = 5\n+Stop = 1": False,
}
PILOT = """\
universe = grid
grid_resource = condor {}
request_cpus = 8
+remote_xcount = 4
+remote_Arguments = "c"
+remote_Requirements = false
periodic_hold = false
output = ./out
queue
"""
# What depends on the moment, the host or the build, or is rounded; and what a CE rewrites as it spools.
NOT_COMPARED = (
    "clusterid qdate enteredcurrentstatus globaljobid user condorversion submitversion condorplatform"
)
NOT_COMPARED += " diskusage executablesize imagesize"
SPOOLED = "iwd cmd stageinstart stageinfinish submitterglobaljobid transferoutputremaps"
SPOOLED += " owner x509userproxy scitokensfile jobsubmitfile"


def differences(ours, pool, constraint, folder, ignored):
    (folder / "queued").write_text(
        pool.run("condor_q", "-allusers", "-constraint", constraint, "-long").stdout
    )
    (theirs,) = require_ads(str(folder / "queued"))
    return {
        key: (line, theirs.line(key))
        for key, line in ours.pairs()
        if line != theirs.line(key) and key not in ignored.split()
    }


def test_transforms_and_requirements(start_pool, monkeypatch):
    pool, folder = start_pool(Pool(settings=DAEMONS + RULES)), user_folder()
    monkeypatch.chdir(folder)
    for commands, is_accepted in COMMANDS.items():
        (folder / "job.sub").write_text(f'executable = /bin/true\n+Owner = "alice"\n{commands}\nqueue\n')
        theirs = pool.run("condor_submit", "-terse", "job.sub", user="alice", cwd=folder, check=False)
        ours = run_shunter("submit", "--dry-run", "--no-defaults", "-c", pool.config, "job.sub")
        assert (theirs.returncode == 0, ours.status == 0) == (is_accepted, is_accepted), commands
        for words in ("ask for more disk, alice", "requirement Soft"):
            assert (words in theirs.stderr) == (words in ours.err), commands
        if is_accepted:
            (folder / "ours").write_text(ours.out)
            (ad,) = require_ads(str(folder / "ours"))
            assert (
                differences(ad, pool, f"ClusterId == {theirs.stdout.split('.')[0]}", folder, NOT_COMPARED)
                == {}
            )


def test_a_pilot_as_the_ce_receives_it(start_real_ce, start_pool, monkeypatch):
    ce, factory = start_real_ce("slurm", "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = false\n"), start_pool(Factory())
    folder, description = ce.pilot_files("cms-pilot", 0)
    monkeypatch.chdir(folder)
    (folder / "pilot.sub").write_text(description + PILOT.format(f"{HOST} {HOST}:{ce.port}"))
    factory.run("condor_submit", "pilot.sub", user="factory", cwd=folder)
    (theirs,) = wait_for(lambda: ce.queue("JobStatus == 1"), "the pilot to arrive")
    (folder / "site.conf").write_text("JOB_ROUTER_ROUTE_A = TargetUniverse = 5\nJOB_ROUTER_ROUTE_NAMES = A\n")
    (job,) = shunter.read_jobs("pilot.sub", shunter.load_router("site.conf"))
    assert differences(job.ad, ce, "true", folder, f"{NOT_COMPARED} {SPOOLED}") == {}
    assert not {"periodichold", "args", "gridresource"} & {*job.ad.keys(), *theirs}
