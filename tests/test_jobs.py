import pytest

from shunter.jobs import JobReader


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(*texts, **options):
        for number, text in enumerate(texts):
            (tmp_path / f"f{number}").write_text(text)
        reader = JobReader(**options)
        return [job for number in range(len(texts)) for job in reader.read(f"f{number}")]

    return read


def test_a_job_becomes_a_new_arrival(jobs):
    [job] = jobs(
        'ClusterId = 12\nProcId = 3\njobstatus = 4\nManaged = "External"\nManagedManager = "x"\n'
        'RoutedBy = "htcondor-ce"\nRoutedToJobId = "13.0"\nStageInStart = 1\nStageInFinish = 2\n'
    )
    assert (job.label, job.file, job.line) == ("12.3", "f0", 1)
    assert set(job.ad.all_lines()) == {
        "ClusterId = 12",
        "ProcId = 3",
        "jobstatus = 1",
        'ManagedManager = "x"',
        'RoutedToJobId = "13.0"',
    }


def test_missing_ids_are_supplied(jobs):
    found = jobs("A = 1\n\nClusterId = 7\n", '{"ProcId": 4}')
    assert [job.label for job in found] == ["1.0", "7.0", "3.4"]
    assert str(found[0].ad) == "A = 1\nClusterId = 1\nJobStatus = 1\nProcId = 0\n"


def test_an_id_that_is_no_number_is_not_shown(jobs):
    assert jobs('\nClusterId = "\x1b[2J"\nProcId = 0\n')[0].label == "f0:2"


def test_only_this_routers_copies_are_skipped(jobs):
    text = "".join(f'RoutedBy = "{name}"\nRoutedFromJobId = "1.0"\n***\n' for name in ("ours", "upstream"))
    ours, upstream = jobs(text, router="ours")
    assert (ours.ad, ours.error, ours.skipped) == (None, None, "it is a copy that ours made of job 1.0")
    assert upstream.skipped is None
    assert "RoutedBy" not in upstream.ad


def test_an_unreadable_job_keeps_its_place(jobs):
    found = jobs("A = 1\n\nA = 1\nB = (\n\nA = 3\n")
    assert [job.label for job in found] == ["1.0", "f0:3", "3.0"]
    assert found[1].error.span.line == 4


def test_submit_files(jobs):
    text = "executable = /bin/true\nrequest_cpus = 4\nqueue 2\n"
    found = jobs(text, text)
    assert [job.label for job in found] == ["1.0", "1.1", "2.0", "2.1"]
    assert {job.ad.text("RequestCpus") for job in found} == {"4"}
    assert "Owner" in found[0].ad


def test_a_bad_submit_file_does_not_stop_the_next(jobs):
    bad, good = jobs("executable = /bin/true\n+A = (\nqueue\n", "A = 1\n")
    assert bad.error.span[:2] == ("f0", 2)
    assert good.ad


def test_jobs_can_be_read_as_they_are(jobs):
    [job] = jobs('JobStatus = 5\nRoutedBy = "htcondor-ce"\nRoutedFromJobId = "1.0"\n', as_arrivals=False)
    assert (job.ad.text("JobStatus"), job.ad.text("RoutedBy")) == ("5", '"htcondor-ce"')
