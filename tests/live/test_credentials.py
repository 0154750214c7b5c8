"""Tokens and shared proxies that a route hands to its jobs."""

import base64
import json
import shutil
import stat
from pathlib import Path

from tests.live.bed.pools import user_folder, wait_for
from tests.live.sites import PARK, TRANSFER, burst, in_a_mixed_batch, mixed, routes


def claims(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def token_settings(folder):
    return f"""\
JOB_ROUTER_IDTOKEN_REFRESH = 300
JOB_ROUTER_CREATE_IDTOKEN_NAMES = pilot
JOB_ROUTER_CREATE_IDTOKEN_pilot @=end
    sub = "pilot@bed.test"
    kid = "POOL"
    lifetime = 900
    scope = "ADVERTISE_STARTD, READ"
    dir = "{folder}"
    filename = "pilot.idtoken"
    owner = "alice"
@end
"""


def start_with_token(start_ce, settings, batch=None):
    """A CE and its token's file. The router starts once the collector has made the signing key."""
    folder = user_folder()
    ce = start_ce(mixed(token_settings(folder) + settings), batch)
    router = ce.router
    wait_for((ce.folder / "passwords/POOL").exists, "the signing key")
    ce.switch_router(None)
    ce.switch_router(router)
    return ce, folder / "pilot.idtoken"


def test_a_route_sends_its_token_with_the_job(start_ce, batch, pilot):
    ce, token = start_with_token(start_ce, routes(Cpu='UNIVERSE VANILLA\nSendIDTokens = "pilot"'), batch)
    with in_a_mixed_batch(ce):
        job = pilot(ce, f"{TRANSFER}transfer_input_files = /etc/passwd").finish()
    job.wait_until_done()
    assert ce.routed(job.id)["TransferInput"] == f"{token},/etc/passwd"
    assert {"pilot.idtoken", "passwd"} <= set(job.output()["files"].split())
    assert (token.owner(), stat.S_IMODE(token.stat().st_mode)) == ("alice", 0o600)
    content = claims(token.read_text())
    assert content["sub"] == "pilot@bed.test"
    assert content["exp"] - content["iat"] == 900
    assert {"ADVERTISE_STARTD", "READ"} == {scope.rpartition("/")[2] for scope in content["scope"].split()}


def test_tokens_are_refreshed_and_sent_by_default(start_ce):
    settings = "JOB_ROUTER_IDTOKEN_REFRESH = 2\nJOB_ROUTER_SEND_ROUTE_IDTOKENS = pilot\n"
    table = routes(Bare=f'REQUIREMENTS Bare\nSendIDTokens = ""\n{PARK}', Parked=PARK)
    ce, token = start_with_token(start_ce, settings + table)
    with in_a_mixed_batch(ce):
        (usual,), (bare,) = burst(ce, 1), burst(ce, 1, "+Bare = true")
    assert ce.routed(usual).has(TransferInput=str(token))
    assert ce.routed(bare).has(TransferInput=None)
    first = wait_for(token.read_text, "the token")
    wait_for(lambda: token.read_text() not in ("", first), "a new token")


def test_no_job_is_routed_without_the_token_of_an_unquoted_name(start_ce):
    ce, _ = start_with_token(start_ce, routes(Parked=f"SendIDTokens = pilot\n{PARK}"))
    with in_a_mixed_batch(ce):
        (job_id,) = burst(ce, 1)
    ce.wait_for_log("JobRouterLog", rf"{job_id}\b.*SendIDTokens")
    assert not ce.copies(job_id)


def test_a_shared_proxy_travels_in_the_sandbox(start_ce, batch):
    folder = user_folder("condor")
    proxy = folder / "proxy"
    make = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=shared",
        "-keyout",
        "key",
    ]
    certificate = batch.run(*make, cwd=folder).stdout
    proxy.write_text(certificate + (folder / "key").read_text())
    proxy.chmod(0o600)
    shutil.chown(proxy, "condor")
    share = f'JobShouldBeSandboxed = true\nUseSharedX509UserProxy = true\nSharedX509UserProxy = "{proxy}"'
    ce = start_ce(mixed(routes(Parked=f"{share}\n{PARK}")), batch)

    with in_a_mixed_batch(ce):
        ids = burst(ce, 3, TRANSFER)
    for job_id in ids:
        copy = batch.wait_for_job(ce.routed(job_id).id, JobStatus=1)
        delivered = Path(copy["Iwd"], copy["x509userproxy"])
        assert delivered.is_relative_to(batch.folder / "spool")
        assert certificate in delivered.read_text()
        assert delivered.owner() == "alice"
    wait_for(lambda: {path.name for path in folder.iterdir()} == {"key", "proxy"}, "the proxy's copy to go")
