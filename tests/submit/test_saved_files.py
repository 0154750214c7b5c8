"""Submit files and lists of items as people save them: HTCondor's result, and the cause named."""

import pytest

from shunter.diagnostics import ShunterError
from shunter.submit.host import Submitter
from shunter.submit.reader import read_submit


def read(lines, folder):
    """Each job's `Args`, and the warnings."""
    found = []
    submitter = Submitter("ann", "submit.example.org", str(folder), 0)
    jobs = read_submit(f"executable = a\n{lines}\n", "job.sub", submitter=submitter, report=found.append)
    return [job.ad.text("Args") for job in jobs], found


def read_rows(rows, loop, folder):
    (folder / "rows").write_text(rows)
    return read(f"description = $(a)$(b)\narguments = $(Row)\nqueue {loop} rows", folder)


@pytest.mark.parametrize(
    ("rows", "jobs", "cause"),
    [
        ("1 a long\nvalue\n2 another\nvalue\n", 4, "wrapped row"),
        ("1;2\n3;4\n", 2, "sep=;"),
        ("A,B\n1,2\n", 2, "heading"),
        ("sep=,\n1,2\n", 2, "spreadsheet"),
        ('"1","2"\n', 1, "keeps quotes"),
        ("# the samples\n1 2\n", 2, "no comments"),
        ("```\n1 2\n```\n", 3, "Markdown"),
        ("{\\rtf1\\ansi\n1 2}", 2, "rich text"),
        ("1,2\n,\n,\n", 3, "remove it"),
    ],
)
def test_odd_rows_make_their_jobs_with_one_warning(rows, jobs, cause, tmp_path):
    made, [warning] = read_rows(rows, "a, b from", tmp_path)
    assert (len(made), warning.rule) == (jobs, "odd-item")
    assert cause in warning.help


@pytest.mark.parametrize(
    ("rows", "loop"),
    [
        ("1 2\n3,\n", "a, b from"),
        ("a,b\n1,2\n3,4\n", "a, b from [1:]"),
        ("1;2\n3;4\n", "a, b from table(csv, sep=;)"),
    ],
)
def test_the_remedies_for_odd_rows_work(rows, loop, tmp_path):
    made, warnings = read_rows(rows, loop, tmp_path)
    assert (len(made), warnings) == (2, [])


@pytest.mark.parametrize(
    ("heading", "cause"),
    [
        ("a;b", "sep=;"),
        ("a\tb", "tabs"),
        ('"a","b"', "quotes"),
        ("a,b,", "no name"),
        ("sep=,", "spreadsheet"),
    ],
)
def test_a_heading_that_names_no_columns(heading, cause, tmp_path):
    with pytest.raises(ShunterError, match="heading") as caught:
        read_rows(f"{heading}\n1,2\n", "from table", tmp_path)
    assert cause in caught.value.help


def test_an_empty_table_queues_nothing(tmp_path):
    made, warnings = read_rows("", "from table", tmp_path)
    assert (made, warnings[0].rule) == ([], "no-jobs")


@pytest.mark.parametrize(
    ("line", "arguments", "cause"),
    [
        ("arguments = a # why", '"a # why"', "no comment"),
        ("arguments = &quot;a&quot;", '"&quot;a&quot;"', "web page"),
        ("request_memory = 2,5GB", None, "first asks for 2 MB"),
        ('request_memory = "2GB"', None, "is a string"),
    ],
)
def test_an_odd_value_is_kept_with_a_warning(line, arguments, cause, tmp_path):
    made, [warning] = read(f"{line}\nqueue", tmp_path)
    assert (made, warning.span.line) == ([arguments], 2)
    assert cause in warning.message


@pytest.mark.parametrize(
    "line",
    ['arguments = "a # b"', "arguments = a#b #1", "shell = a # b", "request_memory = 512,1024", "# &amp;"],
)
def test_what_only_looks_odd(line, tmp_path):
    assert read(f"{line}\nqueue", tmp_path)[1] == []


def test_many_unused_lines_are_counted(tmp_path):
    _, warnings = read("".join(f"stray{n} = 1\n" for n in range(1050)) + "queue", tmp_path)
    assert len(warnings) == 51
    assert warnings[-1].message.startswith("1,000 more lines")
