"""Warnings for likely mistakes in submit files, and errors for files that are something else."""

import pytest

EVENT_LOG = """\
000 (012.000.000) 2026-03-12 16:26:46 Job submitted from host: <192.0.2.1:9618>
...
012 (012.000.000) 2026-03-12 16:27:46 Job was held.
\tout of memory
...
"""


@pytest.fixture
def warnings(shunter, write):
    def run(commands):
        result = shunter("submit", "--dry-run", write("job.sub", f"executable = a\n{commands}\nqueue 2\n"))
        assert result.status == 0, result.err
        return [line for line in result.err.split("\n") if line.startswith("warning")]

    return run


@pytest.mark.parametrize(
    ("commands", "warning"),
    [
        ("request_memory = $(mem)", "[unset-variable]: `$(mem)` is not set"),
        ("x = $(date)\narguments = $(x)", "`$(date)` is not set"),
        ("request_memory = 4", "so the job asks for 4 MB"),
        ("RequestMemory = 2147483648", "2147483648 MB"),
        ("request_disk = 2000", "so the job asks for 2000 KB"),
        ("request_cpus = 0.5", "is a fraction"),
        ("requirements = TARGET.Memory >= 1024", "reserves none of it"),
        ('requirements = "HasAvx"', "is a string"),
        ('periodic_remove = "JobStatus == 5"', "is a string"),
        ("requirements = Machine == 'n1'", "`'n1'` is the name of an attribute"),
        ("requirements = OpSys == LINUX", "`LINUX` is read as an attribute"),
        ("requirements = Machine != n1.example.org", "`n1.example.org` is read as an attribute"),
        ("+ProjectName = survey", "so `ProjectName` is undefined"),
        ("+JobFlavour = 'long'", "is the name of an attribute"),
        ('+xcount = "8"', "is a string, where a number is expected"),
        ('output = "out.txt"', "the quotes are part of the value"),
        ("arguments = -t 'a b'", "single quotes group no words"),
        ('arguments = "-n\u00a04"', "no-break space (U+00A0) in `arguments` separates no words"),
        ('environment = "A=1\u00a0B=2"', "in `environment` separates no words"),
        ("transfer_input_files = a.txt b.txt", "spaces do not separate"),
    ],
)
def test_a_likely_mistake(warnings, commands, warning):
    (found,) = warnings(commands)
    assert warning in found


@pytest.mark.parametrize(
    "commands",
    [
        "arguments = $(x:) $(Process) $$(Cpus)\nif $(debug)\nendif",
        "x =\narguments = $(x)",
        "request_memory = 4GB\nrequest_disk = 1000000",
        "request_memory = 2048\nrequirements = TARGET.Memory >= 1024",
        "requirements = Machine =!= LastMatchName0 && OpSys =!= undefined && Name != \"it's 'x'\"",
        "requirements = TARGET.Machine =!= MY.Last && Arch == toUpper(x)",
        "+A = RequestCpus\n+B = true\n+C = Owner\n+d = 1\n+E = d\n+F = TARGET.cpus",
        "arguments = \"-t 'a b'\"\ntransfer_input_files = a.txt, my file.txt",
    ],
)
def test_no_false_alarm(warnings, commands):
    assert warnings(commands) == []


@pytest.mark.parametrize("command", [["match"], ["submit", "--dry-run"], ["submit", "--state", "state"]])
@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (EVENT_LOG, "a job event log"),
        ('{\n"MyType": "SubmitEvent",\n"EventTypeNumber": 0\n}\n', "a job event log"),
        ("# a diamond\nJOB A a.sub\nJOB B b.sub\nPARENT A CHILD B\n", "a DAG"),
        ("JOB A {\n  executable = a\n}\n", "a DAG"),
    ],
)
def test_another_kind_of_file_is_named_in_one_message(shunter, write, command, text, kind):
    result = shunter(*command, write("file", text))
    assert (result.status, result.err.count("error")) == (2, 1)
    assert f"this is {kind}" in result.err
