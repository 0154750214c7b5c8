"""Finding a job's end in a user log."""

import os

import pytest

from shunter.daemon.schedd.logtail import has_ended

FORMATS = {
    "text": "{0:03} ({1:03}.{2:03}.000) 2026-01-01 10:00:00 Something.\n\t005 (007.000.000)\n...\n",
    "xml": '<c>\n <a n="Cluster"><i>{1}</i></a>\n <a n="Proc"><i>{2}</i></a>\n'
    ' <a n="EventTypeNumber"><i>{0}</i></a>\n</c>\n',
    "json": '{{\n "Cluster": {1},\n "EventTypeNumber": {0},\n "Proc": {2}\n}}\n',
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], False),
        ([(0, 7, 0), (1, 7, 0)], False),
        ([(1, 7, 0), (5, 7, 0), (1, 8, 0)], True),
        ([(9, 7, 0), (4, 7, 0)], True),
        ([(1, 7, 0), (5, 7, 1), (5, 77, 0)], False),
        ([(5, 7, 0), (0, 7, 0)], False),
    ],
)
def test_whether_a_log_has_a_jobs_end(tmp_path, form, events, expected):
    unfinished = FORMATS[form].format(5, 7, 0)[:-3]
    (tmp_path / "log").write_text("".join(FORMATS[form].format(*event) for event in events) + unfinished)
    assert has_ended(str(tmp_path / "log"), (7, 0)) == expected


def test_odd_files_hold_no_end(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(1 << 36)
    assert not any(has_ended(str(tmp_path / name), (7, 0)) for name in ("fifo", "huge", "absent"))
