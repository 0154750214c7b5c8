"""The lines are as HTCondor 25's router writes them."""

from shunter.inspection.stock_log import StockLog

TABLE = """\
01/02/27 16:30:51 JobRouter: Checking for candidate jobs. routing table is:
Route Name               Source      Submitted/Max        Idle/Max     Throttle Recent:
Gpu                      Gpu               0/  10000       0/     -1 {}
Cpu                      Cpu               1/  10000       1/   2000 {}               1         0      0
"""


def test_only_the_present_run_and_the_last_table_count(tmp_path):
    (path := tmp_path / "log").write_text(
        "01/02/27 16:00:00 JobRouter failure (src=3.0,route=Cpu): failed to submit job\n"
        "01/02/27 16:10:00 ** condor_job_router (CONDOR_JOB_ROUTER) STARTING UP\n"
        + TABLE.format("    none", "0.5 jobs/sec")
        + "01/02/27 16:40:17 Failed to commit job submission : SCHEDD:2:no bad\n"
        "01/02/27 16:40:17 JobRouter failure (src=7.0,route=Cpu): failed to submit job\n"
        "01/02/27 16:40:18 JobRouter failure (src=8.0,route=Gpu): unknown IDTOKEN cms\n"
        + TABLE.format("0.03 jobs/sec", "    none")
    )
    log = StockLog(str(path))
    assert log.throttles == {"gpu": "0.03 jobs/sec"}
    assert log.failures == {
        "7.0": "route Cpu failed: Failed to commit job submission : SCHEDD:2:no bad",
        "8.0": "route Gpu failed: unknown IDTOKEN cms",
    }
