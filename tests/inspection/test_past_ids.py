from shunter.inspection.past_ids import past_copy, past_slurm_id

LOG = """\
107 1 CreationTimestamp 1798942108
103 3.0 GridJobId "batch slurm ce_3.0_1798942108 slurm/20270103/2"
103 13.0 GridJobId "batch slurm ce_13.0_1798942108 slurm/20270103/21@west"
103 3.0 GridJobId "batch slurm ce_3.0_1798942108 slurm/20270103/7"
103 3.0 GridJobId "batch slurm ce_3.0_1798942108"
103 5.0 Note "\\n103 3.0 GridJobId \\"batch slurm x slurm/20270103/2\\""
103 3.0 GridJobId undefined
103 6.0 GridJobId "batch slurm ce_6.0_1798942108 slurm/20270103/9"""


def test_the_newest_whole_entry_counts(write):
    log = write("job_queue.log", LOG)
    assert [past_slurm_id(log, copy) for copy in ("3.0", "13.0", "5.0", "6.0")] == ["7", "21", None, None]
    assert [past_copy(log, number) for number in ("2", "21", "7", "1")] == ["3.0", "13.0", "3.0", None]


def test_an_empty_log(write):
    assert past_slurm_id(write("job_queue.log", ""), "3.0") is None
