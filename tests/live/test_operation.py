"""Starting, stopping, configuring and watching the daemon."""

import os
import re
import signal
import socket
import urllib.request

import pytest

from tests.live.bed.pools import IDLE, Ce, wait_for
from tests.live.sites import (
    PARK,
    PARKED,
    ROUTER_NAME,
    SLEEPER,
    burst,
    let_router_look,
    routes,
    wait_until_linked,
)

pytestmark = pytest.mark.shunter_only


def refusal(ce):
    """What `shunter serve` says as it fails to start."""
    with ce.serve() as router:
        assert router.wait(120) != 0
    assert "Traceback" not in ce.log("serve.out")
    return ce.log("serve.out")


def listening_addresses(ce, pid):
    sockets = ce.run("ss", "--listening", "--tcp", "--udp", "--numeric", "--processes").stdout
    return [line.split()[4] for line in sockets.splitlines() if f"pid={pid}," in line]


def test_it_runs_alone_reloads_and_stops_cleanly(start_ce):
    ce = start_ce(PARKED, router=None)
    with ce.serve() as router:
        assert ce.routed(burst(ce, 1)[0]).has(RouteName="Parked")
        assert listening_addresses(ce, router.pid) == []
        ce.configure(routes(Renamed=PARK))
        router.send_signal(signal.SIGHUP)
        wait_for(lambda: ce.routed(burst(ce, 1)[0]).has(RouteName="Renamed"), "the new routes")
        router.terminate()
        assert router.wait(120) == 0


def test_it_tells_systemd_when_it_is_ready(start_ce):
    ce = start_ce(PARKED, router=None)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        ce.environment["NOTIFY_SOCKET"] = str(ce.folder / "notify")
        systemd.bind(ce.environment["NOTIFY_SOCKET"])
        systemd.settimeout(120)
        with ce.serve() as router:
            wait_for(lambda: b"READY=1" in systemd.recv(4096), "READY", pause=0)
            router.terminate()
            wait_for(lambda: b"STOPPING=1" in systemd.recv(4096), "STOPPING", pause=0)


def test_it_serves_a_personal_pool_without_root(start_pool):
    ce = start_pool(Ce(PARKED + "ALLOW_DAEMON = alice@* condor@*\n").run_as("alice"))
    assert ce.routed(burst(ce, 1)[0]).has(Owner="alice")


def test_it_authenticates_by_token_where_the_site_says_so(start_ce):
    ce = start_ce(
        PARKED + "SEC_DEFAULT_AUTHENTICATION_METHODS = FS, IDTOKENS\nALLOW_WRITE = *\n", router=None
    )
    wait_for((ce.folder / "passwords/POOL").exists, "the signing key")
    token = ce.folder / "tokens/router"
    token.write_text(ce.run("condor_token_create", "-identity", "condor@users.bed.test").stdout)
    token.chmod(0o600)
    ce.configure("JOB_ROUTER.SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS\n", "60-tokens.conf")
    ce.switch_router("shunter")
    (job_id,) = burst(ce, 1)
    # The schedd stamps a job with the token that submitted it.
    assert ce.routed(job_id)["AuthTokenSubject"].startswith("condor@")


def test_it_waits_for_a_schedd_that_is_down(start_ce):
    ce = start_ce(PARKED, router=None)
    ids = burst(ce, 3)
    ce.stop_schedd()
    with ce.serve() as router:
        wait_for(lambda: ce.log("JobRouterLog"), "the router to start")
        ce.start_schedd()
        wait_until_linked(ce, ids)
        assert router.poll() is None


def test_the_master_hears_from_it_and_can_stop_it(start_ce):
    ce = start_ce(PARKED + "MASTER_DEBUG = D_DAEMONCORE\n")
    pid = wait_for(ce.router_pid, "the router to start")
    ce.wait_for_log("MasterLog", rf"received childalive, pid={pid}\b")
    ce.run("condor_off", "-daemon", "JOB_ROUTER")
    ce.wait_for_log("MasterLog", rf"JOB_ROUTER \(pid {pid}\) exited with status 0")
    ce.run("condor_on", "-daemon", "JOB_ROUTER")
    let_router_look(ce)
    ce.run("condor_off", "-master")
    assert ce.master.wait(120) == 0


def test_the_collector_has_the_same_ad_as_from_the_reference(start_ce):
    def router_ads():
        return ce.ads("condor_status", "-any", "-constraint", 'MyType == "Job_Router"')

    ce = start_ce(PARKED + "UPDATE_INTERVAL = 2\n")
    (ours,) = wait_for(router_ads, "Shunter's ad")
    ce.switch_router(None)
    wait_for(lambda: not router_ads(), "the ad to be withdrawn")
    ce.switch_router("reference")
    (theirs,) = wait_for(router_ads, "the reference's ad")
    assert ours.has(Name=theirs["Name"], Machine=theirs["Machine"])
    assert ours["Name"].startswith(ROUTER_NAME)


@pytest.mark.parametrize("holder", ["shunter", "reference"])
def test_a_second_router_of_the_same_name_is_refused(start_ce, holder):
    ce = start_ce(PARKED, router=holder)
    let_router_look(ce)
    assert f"{ROUTER_NAME}Lock" in refusal(ce)
    assert (ce.folder / f"lock/{ROUTER_NAME}Lock").owner() == "condor"
    let_router_look(ce)


@pytest.mark.parametrize(
    "slip", ["JOB_ROUTER.SEC_CLIENT_AUTHENTICATION_METHODS = KERBEROS", "SCHEDD.DENY_WRITE = condor@*"]
)
def test_a_failed_handshake_names_its_cause_and_can_be_mended(start_ce, slip):
    ce = start_ce(PARKED, router=None)
    (job_id,) = burst(ce, 1)
    path = ce.configure(slip + "\n", "60-slip.conf")
    ce.stop_schedd()
    ce.start_schedd()
    ce.switch_router("shunter")
    router = ce.router_pid()
    ce.wait_for_log("JobRouterLog", r"cannot authenticate to the local schedd: .*`SEC_\*`")
    assert ce.job(job_id).has(JobStatus=IDLE, Managed=None)
    path.unlink()
    ce.run("condor_reconfig")
    wait_until_linked(ce, [job_id])
    assert ce.router_pid() == router


def test_the_log_has_each_decision_and_rotates(start_ce):
    ce = start_ce(PARKED + "MAX_JOB_ROUTER_LOG = 20000\n")
    (job_id,) = burst(ce, 1)
    copy = ce.routed(job_id)
    ce.wait_for_log("JobRouterLog", rf"(?m)^(?=.*\b{job_id}\b)(?=.*\b{copy.id}\b).*Parked")
    wait_until_linked(ce, burst(ce, 600))
    wait_for(lambda: ce.log("JobRouterLog.old"), "the log to rotate")
    for name in "JobRouterLog", "JobRouterLog.old":
        status = os.stat(ce.folder / "log" / name)
        assert status.st_size < 25000
        assert (ce.folder / "log" / name).owner() == "condor", "the reference could not take it over"


def test_metrics_are_served_on_loopback(start_ce):
    ce = start_ce(PARKED, router=None)
    port = ce.port + 5000
    ce.configure(f"SHUNTER_METRICS_PORT = {port}\n", "60-metrics.conf")
    ce.switch_router("shunter")
    wait_until_linked(ce, burst(ce, 7))

    def counted():
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
            return re.search(r'shunter_route_jobs\{route="Parked",state="idle"\} 7\.0', page.read().decode())

    wait_for(counted, "seven routed jobs in the metrics")
    assert listening_addresses(ce, ce.router_pid()) == [f"127.0.0.1:{port}"]


def test_shadow_reports_differences_and_writes_nothing(start_ce):
    def table(route, memory):
        return routes(
            **{route: f"REQUIREMENTS Moved\n{PARK}"},
            Sized=f"REQUIREMENTS Sized\ndefault_maxMemory = {memory}\n{PARK}",
            Parked=f"REQUIREMENTS Park\n{PARK}",
        )

    ce = start_ce(table("Old", 1000), router="reference")
    let_router_look(ce)
    # The reference is not told to reload, so only the shadow has these routes.
    ce.configure(table("New", 3000))
    with ce.serve("--shadow") as shadow:
        ce.wait_for_log("serve.out", "ready")
        (unmatched,) = ce.submit(f"{SLEEPER}queue")
        same = burst(ce, 5)
        wait_until_linked(ce, same)
        (moved,), (sized,) = burst(ce, 1, "+Moved = true"), burst(ce, 1, "+Sized = true")
        assert re.search("Old.*New|New.*Old", reported(ce, moved))
        assert "RequestMemory" in reported(ce, sized)
        shadow.terminate()
        shadow.wait(120)
    assert not set(re.findall(r"job (\d+\.\d+):", ce.log("serve.out"))) & {unmatched, *same}
    assert "RouteWaitReason" not in ce.queue_log.read_text()
    assert not ce.queue('RouteName == "New"')
    assert "hunter" not in ce.log("JobRouterLog")


def reported(ce, job_id):
    ce.wait_for_log("serve.out", f"job {job_id}:")
    return " ".join(re.findall(rf"job {job_id}:.*(?:\n\s.*)*", ce.log("serve.out")))
