"""Pilots run through HTCondor-CE's own configuration, with no security setting changed."""

import pytest

from tests.live.bed.pools import COMPLETED, wait_for
from tests.live.bed.realce import ACCOUNTS, Factory


@pytest.mark.parametrize("batch_system", ["slurm", "condor"])
def test_scitokens_pilots_from_a_factory_run_and_return(start_real_ce, start_pool, batch_system):
    ce = start_real_ce(batch_system)
    factory = start_pool(Factory())
    pilots = {subject: factory.submit_pilot(ce, subject) for subject in ACCOUNTS}
    direct = ce.submit_pilot("atlas-pilot")
    for subject, (job_id, folder) in pilots.items():
        factory.wait_for_job(job_id, JobStatus=COMPLETED, ExitCode=0)
        output = dict(line.split("=", 1) for line in (folder / "out").read_text().splitlines())
        assert output == {
            "user": ACCOUNTS[subject],
            "partition": "cpu" if batch_system == "slurm" else "",
            "proxy": f"subject=CN={subject}, CN=1",
        }
        assert (folder / "result").read_text() == "result\n"
    ce.wait_for_job(direct, JobStatus=COMPLETED, Owner="bob")
    sources = ce.ever("RoutedBy is undefined")
    assert sorted(job["AuthTokenSubject"] for job in sources.values()) == sorted([*ACCOUNTS, "atlas-pilot"])
    for job_id, job in sources.items():
        assert [copy.id for copy in ce.copies(job_id)] == [job["RoutedToJobId"]]
    wait_for(lambda: not ce.destination.queue("RoutedBy isnt undefined"), "the copies to leave the queue")
    assert ("Shunter" in ce.log("JobRouterLog")) == (ce.router == "shunter")
