import contextlib
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.daemon.queue import UnavailableError
from shunter.daemon.schedd.queuelog import QueueLog
from tests.conftest import without_fast_paths

JOB = (
    '101 01.-1 Job Machine\n103 01.-1 Owner "alice"\n103 01.-1 Code 16\n101 1.0 Job Machine\n103 1.0 N 1+1\n'
)


class Followed:
    def __init__(self, folder):
        self.path = Path(folder) / "job_queue.log"
        self.path.touch()
        self.log = QueueLog(str(self.path))

    def append(self, text):
        with self.path.open("ab") as file:
            file.write(text.encode() if isinstance(text, str) else text)
        return self.log.catch_up()


@pytest.fixture
def followed(tmp_path):
    followed = Followed(tmp_path)
    assert followed.append(JOB) == {"1.0"}
    yield followed
    followed.log.close()


def test_a_job_has_its_clusters_attributes_canonically_printed(followed):
    assert str(followed.log.ad("1.0")) == 'Code = 16\nN = 1 + 1\nOwner = "alice"\n'
    assert followed.append("") == set()
    assert followed.append("103 01.-1 Code 17\n") == {"1.0"}


def test_the_cluster_does_not_show_through_a_deleted_attribute(followed):
    followed.append("104 1.0 Code\n104 1.0 N\n")
    assert str(followed.log.ad("1.0")) == 'Code = undefined\nOwner = "alice"\n'


def test_only_whole_transactions_count(followed):
    assert followed.append("105 \n103 1.0 N 3\n") == set()
    assert followed.append("105 \n103 1.0 M 4\n10") == set()
    assert followed.append("6 #comment\n") == {"1.0"}
    assert (followed.log.ad("1.0").text("N"), followed.log.ad("1.0").text("M")) == ("1 + 1", "4")


def test_other_records_are_not_jobs(followed):
    others = "".join(f"101 {key} X Y\n103 {key} A 1\n" for key in ("0.0", "0.1", "1.-100", "01.-2", "x"))
    assert followed.append(f"107 2 CreationTimestamp 5\n{others}103 9.0 A 1\n102 9.0\n") == set()


def test_odd_values_do_no_harm(followed):
    followed.append(
        b'103 1.0 Bad 1 +\n103 1.0 Raw "\xff\x0b106 \xe2\x80\xa8"\n103 1.0 Empty\n103 1.0 Last 1\n'
    )
    job = followed.log.ad("1.0")
    assert [job.text(name) for name in ("Bad", "Raw", "Last")] == [
        "unreadable()",
        '"\udcff\x0b106 \u2028"',
        "1",
    ]


def test_a_compacted_log_is_read_afresh(followed):
    new = followed.path.with_suffix(".tmp")
    new.write_text("101 2.0 Job Machine\n101 02.-1 Job Machine\n103 02.-1 A 1\n" + "103 2.0 B 2\n" * 20)
    os.rename(new, followed.path)
    assert followed.log.catch_up() == {"1.0", "2.0"}
    assert (followed.log.ad("1.0"), str(followed.log.ad("2.0"))) == (None, "A = 1\nB = 2\n")


def compact(followed, number, text):
    new = followed.path.with_suffix(".tmp")
    new.write_text(f"107 {number} CreationTimestamp 5\n101 0.0 Job Machine\n{text}")
    os.rename(new, followed.path)
    return followed.log.catch_up()


SECOND_JOB = "101 2.0 Job Machine\n103 2.0 B 2\n"


@pytest.mark.parametrize(
    ("number", "text", "expected"),
    [
        pytest.param(2, JOB + SECOND_JOB, {"2.0"}, id="the same queue, so only its last ad is read"),
        pytest.param(2, JOB + SECOND_JOB + "103 1.0 N 5\n105 \n102 2.0\n106 \n", {"1.0", "2.0"}, id="edited"),
        pytest.param(2, JOB + SECOND_JOB + "105 \n101 3.0 Job M\n106 \n", {"2.0", "3.0"}, id="a new job"),
        pytest.param(3, JOB.replace("16", "17") + SECOND_JOB, {"1.0", "2.0"}, id="a log was missed"),
        pytest.param(2, SECOND_JOB, {"1.0", "2.0"}, id="a job fewer"),
        pytest.param(2, "101 3.0 Job M\n" + JOB + SECOND_JOB, {"1.0", "2.0", "3.0"}, id="a job more"),
    ],
)
def test_a_compacted_log_gives_the_same_queue_as_reading_it_afresh(followed, number, text, expected):
    compact(followed, 1, JOB)
    # The last records of the old file have not been read when it is replaced.
    with followed.path.open("a") as old:
        old.write(f"105 \n{SECOND_JOB}106 \n105 \n103 1.0 N 4\n")
    assert compact(followed, number, text) == expected
    with contextlib.closing(QueueLog(str(followed.path))) as fresh:
        fresh.catch_up()
        for job in "1.0", "2.0", "3.0":
            assert followed.log.ad(job) == fresh.ad(job)


def test_without_fast_paths_every_dump_is_read(tmp_path):
    with without_fast_paths(), contextlib.closing((followed := Followed(tmp_path)).log):
        compact(followed, 1, JOB + SECOND_JOB)
        assert compact(followed, 2, JOB + SECOND_JOB) == {"1.0", "2.0"}


def test_an_edit_to_a_cluster_changes_all_its_jobs(followed):
    followed.append("101 1.1 Job M\n101 1.10 Job M\n101 11.0 Job M\n102 1.1\n")
    assert followed.append("103 01.-1 Code 17\n") == {"1.0", "1.10"}


def test_a_missing_log_is_an_outage_and_not_an_empty_queue(followed):
    followed.path.unlink()
    with pytest.raises(UnavailableError, match=r"job_queue\.log"):
        followed.log.catch_up()
    assert "1.0" in followed.log


KEYS = st.sampled_from(["1.0", "1.1", "1.10", "2.0"])
RECORDS = st.tuples(
    st.sampled_from([101, 102, 103, 103, 104]), KEYS, st.sampled_from("AB"), st.integers(0, 9)
)


@given(st.lists(st.lists(RECORDS, max_size=6), max_size=8), st.integers(1, 40))
def test_however_the_log_arrives_only_states_between_transactions_are_seen(transactions, step):
    model, text = {}, ""
    states = {0: {}}
    for records in transactions:
        text += "105 \n"
        for operation, key, name, value in records:
            text += (
                f"{operation} {key}"
                + {101: " Job M", 102: "", 103: f" {name} {value}", 104: f" {name}"}[operation]
            )
            text += "\n"
            if operation == 101:
                model.setdefault(key, {})
            elif operation == 102:
                model.pop(key, None)
            elif operation == 103 and key in model:
                model[key][name] = str(value)
            elif key in model:
                model[key].pop(name, None)
        text += "106 \n"
        states[len(text)] = {key: dict(values) for key, values in model.items()}
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing((followed := Followed(folder)).log) as log,
    ):
        seen = {}
        for start in range(0, len(text), step):
            for key in followed.append(text[start : start + step]):
                job = log.ad(key)
                seen.pop(key, None) if job is None else seen.update(
                    {key: {name: job.text(name) for name in job}}
                )
            assert seen == states[max(end for end in states if end <= start + step)]
