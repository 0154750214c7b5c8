"""What is said to Slurm and read from it. The real Slurm is in tests/live."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.batch.slurm import slurm_request
from shunter.classad.ad import Ad
from shunter.daemon.runners.launch import Launch
from shunter.daemon.runners.runner import Exited, Failed, UnrunnableError
from shunter.daemon.runners.slurm_commands import batch_script, is_transient, parse_jobs, sbatch_command

PIECES = ["'", '"', "\n", "\r\n", "#SBATCH -p gpu", "$(echo x)", "`", "\\", " ", "$newline", ";", "*", "a"]
WORDS = st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), min_size=1, max_size=4)


def options(**attributes):
    command = sbatch_command("name", slurm_request(Ad.of(attributes), round_up=True))
    return command[1 : command.index("--job-name=name")]


@settings(max_examples=40)
@given(WORDS)
def test_the_script_hands_on_any_text_and_starts_no_line_with_it(words):
    command = ["/bin/sh", "-c", 'printf "%s\\0" "$V" "$@"', "sh", *words]
    script = batch_script(Launch(command, {"V": words[0]}, "/", "/dev/null", "/dev/stdout", "/dev/null"))
    assert script.count("\n") == 6
    printed = subprocess.run(["sh", "-c", script], capture_output=True, check=True).stdout.decode()
    assert printed.split("\0")[:-1] == [words[0], *words]


def test_requests_are_rounded_up_and_a_name_is_one_word():
    assert options(RequestMemory=6000 * 1.1, BatchRuntime=61, BatchQueue="a --exclusive\n") == [
        "--time=2",
        "--mem=6600",
        "--partition=a --exclusive\n",
    ]


def test_a_route_may_add_requests_for_resources():
    extra = "--qos long -c4 -C --wrap --exclusive --comment='a b'\\n#SBATCH --tmp=1G"
    assert options(BatchExtraSubmitArgs=extra) == [
        *("--qos=long", "-c4", "-C--wrap", "--exclusive", "--comment=a b", "--tmp=1G")
    ]


@pytest.mark.parametrize(
    "extra", ["--wrap=id", "-o out", "--array=1-9", "script.sh", "-sH", ": -n1", "--qos", "'"]
)
def test_other_extra_options_are_refused(extra):
    with pytest.raises(UnrunnableError):
        options(BatchExtraSubmitArgs=extra)


@pytest.mark.parametrize(
    ("state", "code", "ending"),
    [
        ("FAILED", "3:0", Exited(3, 20)),
        ("FAILED", "768", Exited(3, 20)),
        ("FAILED", "0:9", Exited(-9, 20)),
        ("FAILED", "9", Exited(-9, 20)),
        ("COMPLETING", "0:0", None),
        ("A_NEW_STATE", "0:0", None),
        ("TIMEOUT", "0:15", Failed("Slurm ended job 7: it reached its time limit (TIMEOUT)")),
        ("CANCELLED by 1000", "0:0", Failed("Slurm ended job 7: it was cancelled (CANCELLED)")),
    ],
)
def test_endings(state, code, ending):
    (job,) = parse_jobs(f"6|odd|name\nof another job|RUNNING|0:0\n7|name|{state}|{code}|10|20|node|1|None\n")
    assert job.ending() == ending


def test_only_slurms_own_words_make_a_refusal_temporary():
    failed = "sbatch: error: Batch job submission failed: "
    assert is_transient(f"{failed}Socket timed out on send/recv operation")
    assert is_transient(
        f"sbatch: error: Slurm job queue full, sleeping and retrying; {failed}MaxJobCount limit reached"
    )
    assert is_transient(f"{failed}Rate limit exceeded, please retry later")
    assert is_transient(
        f"sbatch: error: QOSMaxSubmitJobPerUserLimit; {failed}Job violates accounting/QOS policy"
    )
    assert not is_transient(
        f"sbatch: error: invalid partition specified: timed out; {failed}Invalid partition name"
    )
