import random

import pytest

from shunter.batch.slurm import Destination, DirectiveMemo, directives_of, slurm_destination, slurm_request
from shunter.classad.ad import Ad
from shunter.classad.eval.context import Context
from shunter.classad.formats.lines import parse_line
from tests.batch.cases import CASES


def job(attributes):
    return Ad(dict(map(parse_line, attributes.split("; "))))


@pytest.mark.parametrize(("attributes", "directives", "losses"), CASES)
def test_directives_and_losses(attributes, directives, losses):
    request = slurm_request(job(attributes))
    assert list(map(str, request.all_directives)) == [f"#SBATCH {directive}" for directive in directives]
    assert [(loss.attribute, loss.kind) for loss in request.losses] == list(losses.items())


def test_the_memo_gives_the_directives_of_any_mix_of_cases():
    dice, context = random.Random(1), Context()
    memo, cases = DirectiveMemo(context), [job(attributes) for attributes, _, _ in CASES]
    destinations = [job(f'JobUniverse = 9; GridResource = "batch {name}"') for name in ("slurm", "pbs")]
    for _ in range(3000):
        ad = dice.choice(cases) | dice.choice(cases) | destinations[dice.random() < 0.1]
        assert memo.directives(ad) == directives_of(ad, context)


def test_each_directive_names_its_source_as_the_job_spells_it():
    request = slurm_request(
        job('batchqueue = "gpu"; Remote_NodeNumber = 2; RequestGpus = 1; GPUModel = "t4"')
    )
    assert [directive.attributes for directive in request.directives] == [
        ("batchqueue",),
        ("Remote_NodeNumber",),
        ("GPUModel", "RequestGpus"),
    ]


@pytest.mark.parametrize(
    ("attributes", "argument"),
    [
        ("RequestMemory = 6000 * 1.1", "--mem=6600"),
        ("RequestMemory = 6600.2", "--mem=6601"),
        ("RequestMemory = 4294967396", "--mem=4294967396"),
        ("RequestGPUs = 0.5", "--gres=gpu:1"),
        ("BatchRuntime = 59", "--time=1"),
        ("remote_NodeNumber = 1.5", "--ntasks=2"),
    ],
)
def test_rounding_up(attributes, argument):
    request = slurm_request(job(attributes), round_up=True)
    assert [directive.argument for directive in request.directives] == [argument]
    assert request.losses == ()


def test_job_text_stays_one_value():
    request = slurm_request(Ad.of({"BatchQueue": "a --uid=0\n#SBATCH -x"}))
    assert list(map(str, request.all_directives)) == ["#SBATCH -p a --uid=0\\n#SBATCH -x"]
    assert [directive.argument for directive in request.directives] == ["--partition=a --uid=0\n#SBATCH -x"]
    assert [loss.kind for loss in request.losses] == ["unquoted"]


def test_script_variables():
    request = slurm_request(job('CERequirements = "Who, RequestCpus Absent"; Who = "o\'k"; RequestCpus = 8'))
    assert request.variables == {"Who": '"ok"', "RequestCpus": "8"}
    assert request.losses == ()
    assert slurm_request(job("CERequirements = A > 1 && 2 > B")).variables == {"A_Min": "1", "B_Max": "2"}


@pytest.mark.parametrize(
    ("universe", "resource", "destination"),
    [
        (9, '"batch slurm"', Destination("")),
        (9, '"batch  SLURM ann@login"', Destination("ann@login")),
        (9, '"batch pbs"', None),
        (9, '"batch"', None),
        (9, "GridResource", None),
        (5, '"batch slurm"', None),
    ],
)
def test_destination(universe, resource, destination):
    assert slurm_destination(job(f"JobUniverse = {universe}; GridResource = {resource}")) == destination
