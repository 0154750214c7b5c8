from contextlib import suppress
from itertools import islice
from random import Random

import pytest

from shunter.classad.syntax.parser import parse
from shunter.classad.syntax.printer import unparse
from shunter.diagnostics import ShunterError
from shunter.submit.appended import appended_clauses
from shunter.submit.command_table import attribute_for
from shunter.submit.detection import looks_like_submit_file
from shunter.submit.host import Submitter
from shunter.submit.reader import read_submit
from tests.submit import random_files

ANN = Submitter("ann", "submit.example.org", "/no/such/folder", 1_800_000_000)
START = "executable = run.sh\n"


def jobs(text, submitter=ANN, **options):
    return list(read_submit(text, "job.sub", submitter=submitter, **options))


def warnings(text):
    found = []
    jobs(text, report=found.append)
    return found


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("", 'Cmd = "/no/such/folder/run.sh"'),
        ("initialdir = d\nlog = l", 'UserLog = "/no/such/folder/d/l"'),
        ("request_memory = 1.5G", "RequestMemory = 1536"),
        ("request_memory = 1500K", "RequestMemory = 2"),
        ("RequestDisk = 2 GB", "RequestDisk = 2097152"),
        ("request_Licences = 2", "RequestLicences = 2"),
        ("request_gpus = 1\ngpus_minimum_runtime = 12.4", "GPUsMinRuntime = 12040"),
        ("request_gpus = 1\nrequire_gpus = a||b\ngpus_minimum_memory = 1", "RequireGPUs = (a || b) && Glo"),
        ("arguments = a   b", 'Args = "a b"'),
        ("arguments = \"a 'b c'\"", "Arguments = \"a b' 'c\""),
        ("environment = B=2;A=1", 'Environment = "A=1 B=2"'),
        ("accounting_group = physics", 'AccountingGroup = "physics.ann"'),
        ("hold = true", "JobStatus = 5"),
        ("universe = grid\ngrid_resource = batch slurm\nbatch_queue = short", 'BatchQueue = "short"'),
        ("max_retries = 3", "OnExitRemove = NumJobCompletions > JobMaxRetries || ExitCode =?= 0"),
        ("+Own = 1+2", "Own = 1 + 2"),
        ("+Own = 1\nMY.own = $(MY.Own) * 2", "Own = 1 * 2"),
        ("+Own =", "Own = undefined"),
        ('+Own = "$$(Name) $(DOLLAR)(x) $(JobId)"', 'Own = "$$(Name) $(x) 1.0"'),
        ("if defined x\n+Own = 1\nelse\n+Own = 2\nendif", "Own = 2"),
    ],
)
def test_commands(lines, expected):
    [job] = jobs(f"{START}{lines}\nqueue\n")
    assert f"\n{expected}" in f"\n{job.ad}"


def test_appended_clauses_end_the_requirements():
    [job] = jobs(START + "universe = scheduler\nrequirements = true\nrequest_cpus = 2\nqueue")
    assert job.appended[-1] == "(TARGET.Cpus >= RequestCpus)"
    assert job.ad.text("Requirements") == " && ".join(["(true)", *job.appended])
    [job] = jobs(START + "+Requirements = true\nqueue")
    assert (job.ad.text("Requirements"), job.appended) == ("true", ())


def test_appended_clauses_are_recognised_in_a_bare_ad(tmp_path):
    random, compared = Random(2), 0
    for _ in range(600):
        with suppress(ShunterError):
            for job in jobs(random_files.submit_file(random), ANN._replace(folder=str(tmp_path)))[:1]:
                if "(a) || (b)" in job.ad.text("Requirements"):
                    continue
                found = appended_clauses(job.ad.node("Requirements"))
                assert tuple(unparse(clause, old=True) for clause in found) == job.appended
                compared += 1
    assert compared > 300
    for text in ("(TARGET.Cpus >= RequestCpus)", 'TARGET.Arch == "a" && TARGET.HasDocker', "(a) && (b)"):
        assert appended_clauses(parse(text)) == []


def test_ids_and_queue_lines():
    found = jobs(START + "queue 2\nqueue\nexecutable = other\nqueue", next_cluster=iter([7, 9]).__next__)
    places = [(job.ad.text("ClusterId"), job.ad.text("ProcId"), job.span.line) for job in found]
    assert places == [("7", "0", 2), ("7", "1", 2), ("7", "2", 3), ("9", "0", 5)]


def test_completion_adds_what_a_schedd_does():
    ad = jobs(START + "queue 2", complete=True)[1].ad
    assert (ad.text("Owner"), ad.text("User")) == ('"ann"', '"ann@submit.example.org"')
    assert ad.text("GlobalJobId") == '"submit.example.org#1.1#1800000000"'
    [job] = jobs(START + '+Owner = "bo"\nqueue', complete=True)
    assert (job.ad.text("Owner"), job.ad.text("User")) == ('"bo"', '"bo@submit.example.org"')


def test_a_later_environment_adds_to_the_first():
    found = jobs(START + "environment = $(x)=1\nqueue x in (A B C)")
    assert [job.ad.text("Environment") for job in found] == ['"A=1"', '"A=1 B=1"', '"A=1 C=1"']


def test_items_are_not_statements():
    found = jobs(START + "arguments = $(x)\nqueue x from (\nif a\nb @=c\ninclude : d\n)\n")
    assert [job.ad.text("Args") for job in found] == ['"if a"', '"b @=c"', '"include : d"']


def test_each_job_draws_its_own_random_number():
    found = jobs(START + "+Seed = $RANDOM_INTEGER(1, 1000000000)\nqueue 6")
    assert len({job.ad.text("Seed") for job in found}) == 6


def test_a_billion_jobs_stream():
    stream = read_submit(START + "arguments = $(Process)\nqueue 1000000000", "job.sub")
    assert [job.ad.text("Args") for job in islice(stream, 3)] == ['"0"', '"1"', '"2"']


def test_changing_a_job_leaves_the_next_alone():
    stream = read_submit(START + "queue 3", "job.sub")
    (ad := next(stream).ad).discard(list(ad.keys()))
    (ad := next(stream).ad).discard(list(ad.keys()))
    assert "Cmd" in next(stream).ad


@pytest.mark.parametrize(
    ("lines", "line", "message"),
    [
        ("request_cpus 2", 2, "cannot understand"),
        ("a b = 1", 2, "cannot understand"),
        ("queue = 3", 2, "cannot understand"),
        ("+a.b = 1", 2, "cannot be the name"),
        ("\n+Own = (1", 3, "not an expression"),
        ("requirements = a && \\\n b)", 2, "not an expression"),
        ("requirements = requirements && a", 2, "refers to itself"),
        ("request_memory = 2 GiB", 2, "unknown unit"),
        ("request_memory = 2GB # plenty", 2, "a comment needs a line of its own"),
        ("hold = yes", 2, "`true` or `false`"),
        ("universe = vanila", 2, "unknown universe"),
        ("universe = grid", 2, "no `grid_resource`"),
        ("universe = grid\ngrid_resource = ec2 https://x", 3, "does not support"),
        ('arguments = "a', 2, "do not pair up"),
        ('arguments = a "b c"', 2, "not escaped"),
        ('arguments = "a \'b"', 2, "cannot split"),
        ("arguments = \u201ca b\u201d", 2, "curly quote"),
        ('+Kind = "Long\u201d', 2, "curly quote"),
        ("should_transfer_files = NO\ntransfer_input_files = a", 3, "contradicts"),
        ("a = $(b)\nb = $(a)\narguments = $(a)", 4, "circle"),
        ("executable =", 2, "no `executable`"),
        ("if true", 2, "no `endif`"),
        ("error : stop here", 2, "stop here"),
        ("kill_sig = SIGPWR", 2, "unknown signal"),
        ("use template : Big", 2, "does not support"),
        ("include : /no/such/file", 2, "cannot read"),
        ("queue 5 # five", 2, "a comment needs a line of its own"),
    ],
)
def test_a_broken_file_names_its_line(lines, line, message):
    with pytest.raises(ShunterError) as raised:
        jobs(f"{START}{lines}\nqueue\n")
    assert message in f"{raised.value.message} {raised.value.help}"
    assert raised.value.span[:2] == ("job.sub", line)


def test_no_queue_line():
    with pytest.raises(ShunterError, match=r"job\.sub:2: the file has no `queue` line"):
        jobs(START + "output = o\n\n")


@pytest.mark.parametrize(
    "line", ["include command : {}", "include : {} |", "include ifexist : {} |", "queue x from {} |"]
)
def test_commands_never_run(line, tmp_path):
    with pytest.raises(ShunterError, match=r"job\.sub:2: .*command"):
        jobs(START + line.format(f"touch {tmp_path}/ran") + "\nqueue")
    assert not (tmp_path / "ran").exists()


def test_includes(tmp_path):
    (part := tmp_path / "part").write_text("request_cpus = 4\n")
    assert jobs(f"{START}include : {part}\nqueue")[0].ad.text("RequestCpus") == "4"
    part.write_text(f"include : {part}\n")
    with pytest.raises(ShunterError, match="nested over 20 deep"):
        jobs(f"{START}include : {part}\nqueue")


@pytest.mark.parametrize(
    ("lines", "rule", "line", "words"),
    [
        ("batch_queue = short\nqueue", "no-effect", 2, '`+BatchQueue = "short"`'),
        ("request_cpu = 2\nqueue", "unused-line", 2, "did you mean `request_cpus`"),
        ("reqeust_memory = 2\nqueue", "unused-line", 2, "did you mean `request_memory`"),
        ("xcount = 8\nqueue", "unused-line", 2, "`+xcount`"),
        ("gpus_minimum_memory = 1G\nqueue", "no-effect", 2, "requests no GPU"),
        ("prio = 1\npriority = 2\nqueue", "no-effect", 2, "beside `priority`"),
        ("tool_daemon_cmd = gdb\nqueue", "unsupported-command", 2, "not supported"),
        ("queue\nrequest_cpus = 2", "no-effect", 3, "follows the last `queue`"),
        ("arguments = $(x)\nqueue x in a\nqueue", "spent-variable", 4, "`<Queue_item>`"),
        ("queue x in (a b)", "unused-line", 2, "`x`"),
        ("queue x matching *.none", "no-jobs", 2, "queues no job"),
        ("requirements = a\n+Requirements = true\nqueue 5", "no-effect", 2, "replaces"),
    ],
)
@pytest.mark.usefixtures("lts")
def test_warnings(lines, rule, line, words):
    [finding] = warnings(START + lines)
    assert (finding.rule, finding.span.line) == (rule, line)
    assert words in f"{finding.message} {finding.help}"


def test_a_tidy_file_gets_no_warning():
    assert warnings(START + "n = 2\nrequest_cpus = $(n)\narguments = $(Item)\n+A = 1\nqueue in (a b)") == []


CLEAN = START + 'request_memory = 2 GB\narguments = a \\\n $(x)\n+Site = "x"\nqueue x in (\n b c\n)\n'


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace(" = ", "\t=\t").replace("\n", " \n").rstrip(),
    ],
)
def test_files_as_people_save_them(saved):
    assert looks_like_submit_file(saved)
    assert [job.ad for job in jobs(saved)] == [job.ad for job in jobs(CLEAN)]


def test_damaged_files_get_errors_and_nothing_worse(tmp_path):
    random, refused = Random(1), 0
    for _ in range(1500):
        text = random_files.submit_file(random)
        for _ in range(3):
            at = random.randrange(len(text))
            text = text[:at] + random.choice([*"\"'()$=\\\n,:-+.@[é", "9" * 30, ""]) + text[at + 1 :]
        try:
            list(islice(read_submit(text, "job.sub", submitter=ANN._replace(folder=str(tmp_path))), 20))
        except ShunterError as error:
            assert error.span, text
            refused += 1
    assert 300 < refused < 1490


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a = 1\nqueue", True),
        ("a = 1\n  Queue 5\n", True),
        ("executable = run.sh\n", True),
        ('Cmd = "/bin/sh"\nQueue = "short"\n', False),
        ('Universe = 5\nExecutable = "run.sh"\nExecutable = undefined\n', False),
        ("[\nqueue\n= 1]", False),
        ("", False),
    ],
)
def test_detection(text, expected):
    assert looks_like_submit_file(text) is expected


def test_attribute_for():
    names = ("Batch_Queue", "request_Foo", "initial_dir", "BatchQueue", "Env")
    assert list(map(attribute_for, names)) == ["BatchQueue", "RequestFoo", "Iwd", None, None]
