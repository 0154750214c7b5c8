"""A slip in the configuration never stops the CE, and the daemon says so wherever an administrator looks."""

import re
import shutil
import signal
import socket
import urllib.request
from pathlib import Path

import pytest

from tests.live.bed.issuer import HOST
from tests.live.bed.pools import COMPLETED, htcondor_version, kill, wait_for
from tests.live.bed.realce import Factory
from tests.live.sites import PARKED, SLURM, burst, let_router_look, wait_until_linked

pytestmark = pytest.mark.shunter_only


def router_ad(ce, **values):
    """The router's ad in the collector, once it has these values."""

    def advertised():
        ads = ce.ads("condor_status", "-any", "-constraint", 'MyType == "Job_Router"', check=False)
        return next((ad for ad in ads if ad.has(**values)), None)

    return wait_for(advertised, f"a router's ad with {values}")


def metrics(ce):
    with urllib.request.urlopen(f"http://127.0.0.1:{ce.port + 5000}/metrics") as page:
        return page.read().decode()


def wait_reason(ce, job_id):
    return wait_for(lambda: ce.job(job_id)["RouteWaitReason"], f"job {job_id} to have a wait reason")


def test_a_stale_route_name_survives_a_reconfig_and_a_restart(start_real_ce):
    shutil.rmtree("/var/lib/shunter", ignore_errors=True)
    ce = start_real_ce("slurm", "SHUNTER_METRICS_PORT = 14619\nMAX_JOB_ROUTER_LOG = 1d\n")
    running = ce.submit_pilot(seconds=10)
    ce.routed(running)
    (saved,) = Path("/var/lib/shunter").iterdir()
    assert (saved.owner(), saved.stat().st_mode & 0o777) == ("root", 0o600)

    ce.configure("JOB_ROUTER_ROUTE_NAMES = Old_Gpu Slurm_Cluster\n", "95-slip.conf")
    ce.run("condor_reconfig")
    before = router_ad(ce, ShunterConfigState="stale")
    assert "95-slip.conf:1: route Old_Gpu is listed" in before["ShunterConfigError"]
    ce.run("condor_restart")
    wait_for(lambda: router_ad(ce)["DaemonStartTime"] > before["DaemonStartTime"], "the router to restart")
    ce.wait_until_ready()
    assert ce.routed(ce.submit_pilot()).has(RouteName="Slurm_Cluster")
    ce.wait_for_job(running, JobStatus=COMPLETED, Managed="ScheddDone")
    router_ad(ce, ShunterConfigState="stale", ShunterConfigError=before["ShunterConfigError"])
    assert re.search(
        r"Old_Gpu.*\n.*the last good one stays", ce.log("JobRouterLog").rpartition("STARTING")[2]
    )
    assert 'shunter_config_state{state="stale"} 1.0' in metrics(ce)
    assert not re.search(r"JOB_ROUTER \(pid \d+\) exited with status [1-9]", ce.log("MasterLog"))

    ce.configure("JOB_ROUTER_ROUTE_NAMES =\nJOB_ROUTER_MAX_JOBS = lots\n", "95-slip.conf")
    ce.run("condor_reconfig")
    ce.wait_for_log("JobRouterLog", "so routing is stopped")
    assert "is empty at" in wait_reason(ce, ce.submit_pilot())

    ce.configure("JOB_ROUTER_ROUTE_NAMES =\n", "95-slip.conf")
    ce.run("condor_reconfig")
    router_ad(ce, ShunterConfigState="current", ShunterConfigError=None)
    assert "JOB_ROUTER_ROUTE_NAMES" in wait_reason(ce, stopped := ce.submit_pilot())
    assert ce.copies(stopped) == []


@pytest.mark.parametrize(
    ("slip", "source"),
    [
        ("JOB_ROUTER_ROUTE_NAMES = Old_Gpu Cpu", "{}"),
        ("JOB_ROUTER_MAX_JOBS 100", "{}"),
        ("JOB_ROUTER_MAX_JOBS 100", "/bin/cat {} |"),
    ],
    ids=["route", "syntax", "output"],
)
def test_with_nothing_saved_jobs_in_flight_end_and_new_ones_wait(start_ce, pilot, slip, source):
    ce = start_ce(SLURM, router="reference")
    ce.configure(f"SHUNTER_METRICS_PORT = {ce.port + 5000}\n", "60-metrics.conf")
    job = pilot(ce)
    job.wait_until_running()
    ce.switch_router(None)
    (new,) = burst(ce, 1)
    # HTCondor's own tools cannot read a file with a syntax error, so only the daemon is given the slip.
    (file := ce.folder / "slip.conf").write_text(f"{slip}\n")
    source = source.format(file)
    with ce.config.open("a") as root:
        root.write(f"JOB_ROUTER.LOCAL_CONFIG_FILE = {source}\n")
    with ce.serve() as router:
        assert f"{source}:1: " in wait_reason(ce, new)
        job.finish().wait_until_done()
        assert f"{source}:1: " in router_ad(ce, ShunterConfigState="none")["ShunterConfigError"]
        assert re.search(r"slip.conf.*:1: .*\n.*no new job is routed", ce.log("JobRouterLog"))
        assert "shunter_config_current 0.0" in metrics(ce)
        assert ce.copies(new) == []

        file.write_text(f"\n{slip}\n")
        router.send_signal(signal.SIGHUP)
        wait_for(lambda: f"{source}:2: " in wait_reason(ce, new), "the reason to follow the slip")
        file.write_text("")
        router.send_signal(signal.SIGHUP)
        assert ce.routed(new).has(RouteName="Parked")
        router_ad(ce, ShunterConfigState="current")
        assert router.poll() is None
    assert job.starts() == 1


def test_the_saved_configuration_serves_when_htcondor_cannot_read_the_files(start_ce):
    # This folder is on the bed's overlay, where a file's device is not its mount's.
    ce = start_ce(PARKED + "JOB_ROUTER_LOCK = /var/tmp/router-$(PORT).lock\n")
    let_router_look(ce)
    assert " is running" in ce.run("shunter", "status", user="bob", check=False).stdout
    (file := ce.folder / "slip.conf").write_text("this is no setting\n")
    with ce.config.open("a") as root:
        root.write(f"JOB_ROUTER.LOCAL_CONFIG_FILE = {file}\n")
    kill([ce.router_pid()])
    let_router_look(ce)
    assert "slip.conf:1: " in router_ad(ce, ShunterConfigState="stale")["ShunterConfigError"]


@pytest.mark.parametrize(
    "slip", ["JOB_ROUTER_LOCK = /var/lock/none/router", "JOB_ROUTER.CONDOR_IDS = 4242.4242"]
)
def test_a_lock_that_cannot_be_taken_is_a_slip(start_ce, slip):
    ce = start_ce(PARKED)
    let_router_look(ce)
    ce.configure(f"{slip}\n", "95-slip.conf")
    kill([ce.router_pid()])
    assert "95-slip.conf:1: " in router_ad(ce, ShunterConfigState="stale")["ShunterConfigError"]
    let_router_look(ce)


def test_a_full_log_disk_and_a_busy_metrics_port_stop_nothing(start_ce):
    ce = start_ce(PARKED, router=None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ce.configure(f"JOB_ROUTER_LOG = /dev/full\nSHUNTER_METRICS_PORT = {port}\n", "60-slips.conf")
        with ce.serve():
            wait_until_linked(ce, burst(ce, 20))
    said = ce.log("serve.out")
    assert (said.count("No space left on device"), said.count("no metrics")) == (1, 1)
    assert "Traceback" not in said


def test_htcondors_tools_see_it_alive(start_ce):
    ce = start_ce(PARKED + 'Site = "North"\nJOB_ROUTER_ATTRS = Site\n')
    ad = router_ad(ce, Site="North")
    assert ad["MyAddress"].startswith("<127.0.0.1:")
    assert ad["CondorVersion"].startswith("$CondorVersion: 2")
    assert ad["DaemonStartTime"] <= ad["DaemonLastReconfigTime"] <= ad["MyCurrentTime"]
    # The condor_who of 24.0 counts a daemon as alive only if it answers commands.
    alive = "no" if htcondor_version().startswith("24.0.") else "yes"
    assert re.search(rf"(?m)^JobRouter +{alive} +{ce.router_pid()} ", ce.run("condor_who", "-daemons").stdout)


def test_outside_the_master_it_has_the_ces_environment(start_real_ce):
    sysconfig = f"export CONDORCE_HOSTNAME={HOST}\nexport SITE_QUEUE=north\n"
    settings = (
        'JOB_ROUTER_TRANSFORM_Site = SET SiteQueue "$ENV(SITE_QUEUE) $(FULL_HOSTNAME)"\n'
        "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = $(JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES) Site\n"
    )
    ce = start_real_ce("slurm", settings, router="reference", sysconfig=sysconfig)
    expected = {"SiteQueue": f"north {HOST}"}
    # As systemd starts it, on a host whose own name is not the CE's.
    unit = (
        "unshare",
        "--uts",
        "sh",
        "-c",
        'hostname node7.internal; exec env -i PATH="$PATH" shunter "$@"',
        "-",
    )

    with ce.serve("--shadow", program=unit) as shadow:
        ce.wait_for_log("serve.out", "ready")
        theirs = [ce.routed(ce.submit_pilot(subject)) for subject in ("cms-pilot", "atlas-pilot")]
        assert theirs[0].has(**expected)
        ce.switch_router(None)
        ce.wait_for_log("serve.out", "reloaded")
        shadow.terminate()
        assert shadow.wait(120) == 0, ce.log("serve.out")
    assert "2 jobs compared, 0 would be routed differently" in ce.log("serve.out")
    assert "WARNING" not in ce.log("serve.out")

    with ce.serve(program=unit):
        assert ce.routed(ce.submit_pilot()).has(**expected, Environment=theirs[0]["Environment"])
        router_ad(ce, Name=f"htcondor-ce@{HOST}", ShunterConfigState="current")
        assert "reloaded" not in ce.log("JobRouterLog")
        ce.run("condor_reconfig")
        ce.wait_for_log("JobRouterLog", "reloaded the configuration")
    assert socket.gethostname() == HOST


def test_the_shadow_run_is_silent_on_an_untouched_ce_with_a_pool(start_real_ce, start_pool):
    ce = start_real_ce("condor", router="reference")
    factory = start_pool(Factory())
    with ce.serve("--shadow") as shadow:
        ce.wait_for_log("serve.out", "ready")
        job_id, _ = factory.submit_pilot(ce, "atlas-pilot")
        ce.routed(ce.submit_pilot(lines="+xcount = 4\n+maxMemory = 3000"))
        factory.wait_for_job(job_id, JobStatus=COMPLETED)
        shadow.terminate()
        assert shadow.wait(120) == 0, ce.log("serve.out")
    assert "2 jobs compared, 0 would be routed differently" in ce.log("serve.out")
    assert "WARNING" not in ce.log("serve.out")
