"""Scratch folders, for jobs that ask for file transfer."""

from tests.daemon.embedded.site import wait_for
from tests.daemon.embedded.test_faults import serve_until_killed
from tests.daemon.embedded.transfers import check_transfers, prepare_transfers

TRANSFER = "should_transfer_files = YES\nexecutable = job.sh\n"


def test_inputs_are_copied_and_outputs_come_back_even_across_a_kill(site):
    for text in prepare_transfers(site):
        site.submit(text)
    serve_until_killed(site, "shunter.daemon.runners.sandbox:Sandbox deliver after")
    site.drain()
    assert {(job["status"], job["exit_code"]) for job in site.jobs().values()} == {("completed", 3)}
    check_transfers(site)


def test_a_missing_output_holds_the_job_and_loses_no_other(site):
    site.write("job.sh", "#!/bin/sh\necho kept >listed\necho kept >unlisted\nexit 2\n")
    (job,) = site.submit(f"{TRANSFER}transfer_output_files = absent, listed\nqueue\n")
    site.drain()
    held = site.ad(job)
    assert held["HoldReasonCode"] == 12
    assert "exit code 2, but `absent` (No such file or directory)" in held["HoldReason"]
    scratch = held["HoldReason"].partition(" from ")[2]
    assert (site.read("listed"), site.read(f"{scratch}/unlisted")) == ("kept\n", "kept\n")


def test_a_job_whose_inputs_cannot_be_copied_is_held_without_running(site):
    site.write("job.sh", "#!/bin/sh\necho ran\n")
    (site.folder / "data").mkdir()
    (site.folder / "data/link").symlink_to("nowhere")
    (job,) = site.submit(f"{TRANSFER}transfer_input_files = data\noutput = out\nerror = err\nqueue\n")
    site.drain()
    assert (site.ad(job)["HoldReasonCode"], site.read("out"), "data/link" in site.read("err")) == (
        13,
        "",
        True,
    )


def test_a_removed_job_leaves_nothing(site):
    home = site.folder
    site.write("job.sh", f"#!/bin/sh\ntouch partial\necho 1.0 $$ >{home}/starts\nexec sleep 120\n")
    (job,) = site.submit(f"{TRANSFER}queue\n")
    site.serve()
    site.starts(1)
    (scratch,) = home.glob(".shunter-*")
    site.run("rm", job)
    wait_for(lambda: not scratch.exists(), "the scratch folder to go")
    assert not (home / "partial").exists()
