"""Jobs made from earlier ones are those that running every step afresh would make."""

from random import Random

import pytest

from shunter.classad.ad import line_node
from shunter.classad.formats.lines import parse_line
from shunter.classad.syntax.nodes import references
from shunter.diagnostics import Finding, ShunterError
from shunter.submit import incremental
from shunter.submit.commands.requirements import mentioned_names
from shunter.submit.host import Submitter
from shunter.submit.reader import read_submit
from tests.submit import random_files


def outcome(text, folder):
    """The jobs and warnings in order, and then the error if there is one."""
    found = []
    submitter = Submitter("ann", "submit.example.org", str(folder), 1_800_000_000)
    try:
        for job in read_submit(text, "job.sub", submitter=submitter, complete=True, report=found.append):
            found.append(job)
    except ShunterError as error:
        found.append(str(error))
    return found


@pytest.mark.parametrize(
    ("make", "files"),
    [
        (random_files.submit_file, 200),
        (random_files.long_submit_file, 150),
        (random_files.repetitive_submit_file, 100),
    ],
)
def test_reuse_changes_no_job(make, files, tmp_path, monkeypatch):
    random_files.write_named_files(tmp_path)
    for name, value in random_files.ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    random = Random(0)
    texts = [make(random) for _ in range(files)]
    quick = [outcome(text, tmp_path) for text in texts]
    assert sum(len(found) > 2 for found in quick) > files / 3
    # The switch itself is a variable, which `getenv` would copy into the jobs.
    monkeypatch.setattr(incremental, "fast_paths_enabled", lambda: False)
    for text, found in zip(texts, quick, strict=True):
        assert found == outcome(text, tmp_path), text


@pytest.mark.parametrize(
    ("line", "usual", "odd", "expected"),
    [
        ("output = /dev/$(x)", "a", "null", "TransferOut = false"),
        ("log = /d/$(x)", "a", "/b", 'UserLog = "/d/b"'),
        ("+A = $(x)", "1", "1.50", "A = 1.5"),
        ("+A = 1e+$(x)", "400", "2", "A = 100.0"),
        ("+A = 0.$(x)", "1", "50", "A = 0.5"),
        ('+A = "$(x)"', "a", "$(Step)", 'A = "0"'),
        ('+A = "$(x){}"', "a", "b", 'A = "b{}"'),
        ("requirements = 1 && $(x)", "7", "Arch", "Requirements = (1 && Arch) && (TARGET.Op"),
        ("arguments = $(x)", "a", "b   c", 'Args = "b c"'),
        ('environment = "M=1 $(x)=2"', "A", "Z", 'Environment = "A=2 M=1 Z=2"'),
        ("requirements = $(x) > 1", "Disk", "Arch", "Requirements = (Arch > 1) && (TARGET.OpSys"),
    ],
)
def test_an_odd_item_after_many_usual_ones(line, usual, odd, expected, tmp_path):
    rows = f"{usual}\n" * 30
    *_, job = outcome(f"executable = a\n{line}\nqueue x from (\n{rows}{odd}\n)", tmp_path)
    assert f"\n{expected}" in f"\n{job.ad}"


def test_a_spent_variable_is_reported_after_items_that_look_like_it(tmp_path):
    rows = "".join(f"<a{number}>\n" for number in range(30))
    found = outcome(f"executable = a\narguments = $(x)\nqueue x from (\n{rows})\nqueue", tmp_path)
    assert "spent-variable" in [each.rule for each in found if isinstance(each, Finding)]


def test_all_steps_see_the_same_random_draw(tmp_path):
    (tmp_path / "big").write_text("x" * 10_240)
    text = "executable = a\ntransfer_input_files = $RANDOM_CHOICE(big, none)\nqueue 30"
    jobs = [job for _ in range(20) for job in outcome(text, tmp_path)]
    sizes = {(job.ad.text("TransferInput"), job.ad.text("DiskUsage")) for job in jobs}
    assert sizes == {('"big"', "10"), ('"none"', "0")}


@pytest.mark.parametrize(
    "expression",
    [
        "Memory > 2048 && x509 == 1.5e+30 && a1.b2 < -3",
        'Machine == "Arch 1" || regexp("a\\"Disk", Name)',
        "(Mips ?: -1) > 0 && Disk > -9223372036854775808",
        'Path == "C:\\dir" && Cpus > 0',
        "{ Disk, 2 }[0] + [ a = 1; b = a + Memory ].b + (1).c",
        '"it\'s" == OpSys && Disk > 0.12345678901234567890',
    ],
)
def test_names_are_found_as_in_the_whole_expression(expression):
    line = parse_line(f"Requirements = ({expression})")[1]
    assert mentioned_names(line) == tuple(each.name.lower() for each in references(line_node(line)))


def test_a_transfer_flag_is_evaluated_before_the_jobs_own_file_is_set(tmp_path):
    text = 'executable = a\ninput = $(x)\n+TransferIn = In == "/dev/null"\nqueue x in (/dev/null b c)'
    assert [job.ad.text("StreamIn") for job in outcome(text, tmp_path)] == [None, "false", "false"]
