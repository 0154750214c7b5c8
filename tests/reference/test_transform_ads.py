"""`shunter transform-ads` beside condor_transform_ads."""

import os
import random
import re
from unittest import mock

import pytest

from tests.conftest import run_shunter
from tests.convert.generator import OldRoutes
from tests.reference import tools
from tests.reference.arrivals import corpus_jobs, generated_jobs
from tests.reference.routing import write_jobs

FILES = sorted((tools.CORPUS / "transforms").iterdir())
# What the corpus's transforms test or read, beyond the literals in their conditions.
INPUTS = {
    "JobUniverse": ["5", "5", "5", "7", "12"],
    "AcctGroup": ['"ligo.prod"'],
    "AcctGroupUser": ['"ada"'],
    "AccountingGroup": ['"ligo.prod.ada"'],
    "Cmd": ['"/bin/pilot"'],
    "TransferInput": ['"a.txt"'],
    "Requirements": ["true", "TARGET.Memory > 2048"],
    "ResidentSetSize": ["250000"],
    "DiskUsage": ["4096"],
    "RequestGPUs": ["0", "1", "4"],
    "RequestGpus": ["1"],
    "WantGPULab": ["true"],
    "InteractiveJob": ["true"],
    "GPUJobLength": ['"short"', '"medium"', '"long"'],
    "OAuthServicesNeeded": ['"box"'],
    "TargetAnnexName": ['"annex1"'],
    "SingularityImage": [
        '"/cvmfs/image"',
        '"docker://ubuntu"',
        '"docker://library/ubuntu"',
        '"docker://hub.example.org/ubuntu"',
        '"docker://hub.example.org/library/ubuntu"',
    ],
}
# What the fragments leave to the rest of a configuration.
BEFORE = "ANNEX_JOBS_EXCLUSIVELY = true\n"
AFTER = """\
PelicanRetry_RandomDelay = 1
DEFAULT_PROJECT_NAME = "Other"
XFORM_CLASSAD_USER_MAP_NAMES = CHTC_PROJECTS
CLASSAD_USER_MAPFILE_CHTC_PROJECTS =
CLASSAD_USER_MAPDATA_CHTC_PROJECTS = * astro001 Stars,Dust
"""


def by_reference(config, *arguments):
    """The tool exits 1 when it succeeds, and sometimes crashes for no reason in its input."""
    for _ in range(20):
        done = tools.run("condor_transform_ads", *arguments, config=config)
        if done.returncode >= 0:
            break
    assert done.returncode == 1, done.stderr[-500:]
    return done.stdout


def by_stand_in(config, *arguments):
    with mock.patch.dict(os.environ, CONDOR_CONFIG=str(config)):
        result = run_shunter("transform-ads", *arguments)
    assert result.status == 0, result.err[-1500:]
    return result.out


def compared(config, *arguments):
    """The ads that both programs printed."""
    ours, theirs = (each(config, *arguments).split("\n\n") for each in (by_stand_in, by_reference))
    for our, their in zip(ours, theirs, strict=True):
        assert our.split("\n") == their.split("\n")
    return ours[:-1]


def jobs_for(text, scratch):
    dice = random.Random(1)
    conditions = re.sub(r"(?im)^\s*requirements\s*=", "REQUIREMENTS ", text)
    jobs = corpus_jobs()[::3]
    for job in generated_jobs(conditions, 150):
        extra = {name: dice.choice(values) for name, values in INPUTS.items() if dice.random() < 0.6}
        mixed = [*job.items(), *extra.items()][:: dice.choice((1, -1))]
        jobs.append(dict({name.lower(): (name, value) for name, value in mixed}.values()))
    return write_jobs(scratch / "jobs.ads", jobs), len(jobs)


def test_the_corpus_is_there():
    assert len(FILES) >= 23


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_corpus(path, scratch):
    text = path.read_text()
    jobs, count = jobs_for(text, scratch)
    if path.name.startswith("rules-"):
        turns = {"rules-test-iterate-from": 2, "rules-test-iterate-in": 6}.get(path.stem, 1)
        assert len(compared(tools.root_config(scratch), "-rules", path, jobs)) == count * turns
        return
    config = tools.root_config(scratch, f"{BEFORE}include : {path}\n{AFTER}")
    names = re.findall(r"(?m)^\s*JOB_TRANSFORM_(\w+)\s*@=", text)
    unchanged = by_stand_in(config, "-rules", os.devnull, jobs).split("\n\n")[:-1]
    assert names
    for chosen in [*names, ",".join(names)]:
        ads = compared(config, "-jobtransforms", chosen, jobs)
        assert len(ads) == count
        assert (ads != unchanged) == (chosen != "NEVER"), f"no job reaches {chosen}"


@pytest.mark.parametrize(
    ("rules", "ads"),
    [
        ('SET x "$(Row)/$(Step)/$(Iterating)/$(XFormId)/$(IsLinux)"', 1),
        ('n = $(n)x\nSET x "$(Row) $(Step) $(Iterating) $(XFormId) $(ItemIndex) $(n)"\nTRANSFORM 3', 3),
        ('n = $(n)x\nSET x "$(Row) $(XFormId) $(n) $(p)-$(q)"\nTRANSFORM 2 p,q from (\na b c\n# no\nd\n)', 4),
        ('SET x "$(Item)"\nTRANSFORM in (a, b\n c\n)', 3),
        ("SET x 1\nTRANSFORM 0\nSET y 2", 1),
        ("SET x 1\nTRANSFORM\nSET y 2", 1),
        ("n = 3\nSET x 1\nTRANSFORM $(n)", 1),
        ("EVALSET n n + $(COUNT)\nTRANSFORM 2", 2),
        ("REQUIREMENTS n == 8\nSET x 1\nTRANSFORM 2", 2),
        ("UNIVERSE 7\nNAME first\nSET x 1", 1),
    ],
)
def test_rules_files(rules, ads, scratch):
    (scratch / "rules").write_text(rules + "\n")
    jobs = write_jobs(scratch / "jobs.ads", [{"n": "7"}, {"n": "8"}])
    config = tools.root_config(scratch, "COUNT = 2\n")
    assert len(compared(config, "-rules", scratch / "rules", jobs)) == 2 * ads


def test_rules_in_sequence(scratch):
    (scratch / "library").write_text('a = 5\nJOB_TRANSFORM_T @=e\nv = 3\nSET x "$(a)"\n@e\n')
    (scratch / "rules").write_text("SET y $(v)\n")
    config = tools.root_config(scratch, "JOB_ROUTER_ROUTE_R = EVALSET z y * 2\nMINE = DELETE Owner\n")
    jobs = write_jobs(scratch / "jobs.ads", [{}])
    flags = ["-r", scratch / "library", "-jobt", "T,Missing", "-rules", scratch / "rules", "-jobroute", "R"]
    [ad, _] = compared(config, *flags, "-rules", "config://MINE", "-in", jobs, jobs)
    assert "z = 6" in ad


@pytest.mark.parametrize("form", ["long", "new", "json", "xml"])
def test_formats(form, scratch):
    (scratch / "rules").write_text("SET x { 1, 2 }\n")
    jobs = write_jobs(scratch / "jobs.ads", [{"n": "1 + 2"}, {}])
    arguments = tools.root_config(scratch), "-rules", scratch / "rules", f"-out:{form}", "-", jobs
    assert "astro001" in (theirs := by_reference(*arguments))
    assert by_stand_in(*arguments) == theirs


@pytest.mark.parametrize("seed", range(60))
def test_random_old_transforms(seed, scratch):
    routes = OldRoutes(seed, elvis_anywhere=False)
    config = tools.root_config(scratch, f"{routes.MACROS}JOB_TRANSFORM_T @=end\n{routes.ad([])}\n@end\n")
    jobs = write_jobs(scratch / "jobs.ads", routes.jobs(20))
    assert len(compared(config, "-jobtransforms", "T", jobs)) == 20
