"""Questions that users have asked of their routers, each with the files that they had."""

import json

import pytest

from tests.sites import job

SLURM = 'JOB_ROUTER_ROUTE_Main @=jrt\n  GridResource = "batch slurm"\n@jrt\nJOB_ROUTER_ROUTE_NAMES = Main\n'


def pool_routes(**bodies):
    blocks = (
        f"JOB_ROUTER_ROUTE_{name} @=jrt\n{body}\nTargetUniverse = 5\n@jrt\n" for name, body in bodies.items()
    )
    return "".join(blocks) + f"JOB_ROUTER_ROUTE_NAMES = {' '.join(bodies)}\n"


def test_a_job_that_is_for_slurm_already_gets_its_directives(explain):
    submit = "executable = /bin/true\nuniverse = grid\ngrid_resource = batch slurm\nrequest_cpus = 10\n"
    out = explain(SLURM, submit + "request_memory = 10GB\nqueue\n").out
    assert "it is a `batch slurm` job already" in out.split("\n")[0]
    assert "#SBATCH --mem=10240 RequestMemory" in out
    assert "lost: RequestCpus is 10" in out
    assert "help: add `+NodeNumber = 10` and `+SMPGranularity = 10` to the job" in out
    mended = explain(SLURM, submit + "+NodeNumber = 10\n+SMPGranularity = 10\nqueue\n").out
    assert "#SBATCH -n 10" in mended and "lost:" not in mended


def test_a_memory_request_that_the_ce_discards_is_lost(explain):
    submit = "executable = run.sh\nrequest_memory = 32GB\nqueue\n"
    out = explain(SLURM, submit).out
    assert "lost: RequestMemory is 32768, but a CE reads only maxMemory, so Slurm is asked for 2000" in out
    remedy = out.partition("for example with `")[2].partition("`")[0]
    mended = explain(SLURM.replace("\n@jrt", f"\n{remedy}\n@jrt"), submit).out
    assert "#SBATCH --mem=32768" in mended and "lost:" not in mended
    assert "lost:" not in explain(SLURM, "executable = run.sh\nrequest_memory = 1GB\nqueue\n").out


def test_a_map_that_is_not_listed_is_named(explain, write):
    write("groups.map", "* cms001 group_cms\n")
    config = "CLASSAD_USER_MAPFILE_G = groups.map\n"
    config += pool_routes(A='EVALSET AcctGroup userMap("G", Owner, "", "group_other")')
    ad = job(Owner='"cms001"')
    out = explain(config, ad, "--attr", "AcctGroup").out
    assert "site.conf:3 map G is not in JOB_ROUTER_CLASSAD_USER_MAP_NAMES" in out
    mended = explain(config + "JOB_ROUTER_CLASSAD_USER_MAP_NAMES = G\n", ad, "--attr", "AcctGroup").out
    assert 'AcctGroup = "group_cms"' in mended and "map G" not in mended


def test_a_macro_in_a_condition_is_pointed_out(explain):
    result = explain("VO = cms001\n" + pool_routes(A='REQUIREMENTS Owner == "$(VO)"'), job(Owner='"cms001"'))
    assert result.status == 1
    assert "no macro is expanded in REQUIREMENTS" in result.out


@pytest.mark.parametrize(
    ("routes", "clause", "remedy"),
    [
        (
            {"Cms": 'REQUIREMENTS Owner == "cms001" || "cms002"', "Other": ""},
            '`"cms002"` is',
            "a string is no test",
        ),
        ({"A": "REQUIREMENTS Owner > 5", "Other": ""}, "`Owner > 5` is error", "hides the routes later"),
        (
            {"Lhcb": r'REQUIREMENTS regexp("^lhcb\d+$", Owner)'},
            '`regexp("^lhcbd+$",Owner)` is false',
            "[0-9]",
        ),
        ({"Lhcb": 'REQUIREMENTS MY.Owner == "lhcb001"'}, "MY.Owner is undefined", "leave `MY.` out"),
    ],
)
def test_the_stage_at_which_htcondor_loses_a_job_is_named(explain, routes, clause, remedy):
    config, ad, wanted = pool_routes(**routes), job(Owner='"lhcb001"'), [*routes][-1]
    result = explain(config, ad)
    headline, stage, listed = result.out.split("\n\n")[:3]
    assert (result.status, "is not routed: HTCondor's router passes it over" in headline) == (1, True)
    assert stage.startswith("HTCondor's first matching stage\n site.conf:2")
    assert clause in stage and remedy in stage
    assert f"blocked {wanted} " in listed
    assert f"takes route {wanted}" in explain(config, ad, "--router", "shunter").out


def test_set_describes_a_job_with_no_file(explain):
    result = explain(SLURM, None, "--set", "Owner=cms001", "--set", "xcount=8")
    assert (result.status, result.out.split("\n")[0]) == (0, "job 1.0 (--set:1) takes route Main")
    assert "#SBATCH -n 8" in result.out
    assert "no job was given" in explain(SLURM, None).err


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("X=cms001", '"cms001"'),
        ("X=https://a.example.org/?b=c", '"https://a.example.org/?b=c"'),
        ('X=a" || true || "', r'"a\" || true || \""'),
        ("X=007", '"007"'),
        ("X=", '""'),
        ('+X = "8"', '"8"'),
        ("X=-2.5", "-2.5"),
        ("X=True", "true"),
        ('X={"a", 1}', '{ "a",1 }'),
        ("X=(2 * RequestCpus)", "(2 * RequestCpus)"),
    ],
)
def test_set_overrides_a_files_value_and_takes_words_as_strings(explain, typed, text):
    out = explain(SLURM, job(X=0), "--set", typed, "--attr", "X", "--format", "json").out
    assert json.loads(out)[0]["attributes"][0]["original"] == text


@pytest.mark.parametrize("typed", ["Owner", "=x", "a b=1", 'X="open', "X=(1 +"])
def test_a_malformed_set_is_refused(explain, typed):
    result = explain(SLURM, None, "--set", typed)
    assert (result.status, "argument --set" in result.err) == (2, True)


NEED_DISK = """\
SUBMIT_REQUIREMENT_NAMES = NeedDisk
SUBMIT_REQUIREMENT_NeedDisk = RequestDisk >= 1048576
SUBMIT_REQUIREMENT_NeedDisk_REASON = "ask for at least 1 GB of disk"
"""
FLOOR = "JOB_TRANSFORM_NAMES = Floor\nJOB_TRANSFORM_Floor = EVALSET RequestCpus max({RequestCpus, 5})\n"


def test_the_requirement_that_rejects_a_job_is_named(explain, lts):
    result = explain(SLURM + NEED_DISK, "executable = /bin/true\nqueue\n")
    assert (result.status, result.err) == (1, "")
    headline, section = result.out.split("\n\n")
    assert headline.endswith(
        "is rejected by the schedd: submit requirement NeedDisk is not met: ask for at least 1 GB of disk"
    )
    assert "rejected site.conf:6\n `RequestDisk >= 1048576` is false: RequestDisk is " in section


def test_a_later_releases_default_disk_meets_that_requirement(explain):
    assert explain(SLURM + NEED_DISK, "executable = /bin/true\nqueue\n").status == 0
    assert explain(SLURM + NEED_DISK, "executable = /bin/true\nqueue\n", "--set", "RequestDisk=1").status == 1


def test_the_transform_that_changed_a_value_is_named(explain):
    submit = "executable = /bin/true\nrequest_cpus = 4\nqueue\n"
    config = pool_routes(Small="REQUIREMENTS RequestCpus <= 4") + FLOOR
    assert "On submission\n RequestCpus 4 -> 5 site.conf:7 (Floor)\n" in explain(config, submit).out
    history = explain(SLURM + FLOOR, submit, "--attr", "RequestCpus").out
    assert "overwritten 4 the job\n final 5 site.conf:6 (Floor)" in history
    assert "takes route Small" in explain(config, job(RequestCpus=4)).out


def test_a_pilot_factorys_file_is_explained_as_the_ce_receives_it(explain):
    submit = (
        "executable = /bin/true\nuniverse = grid\ngrid_resource = condor ce.example.org ce.example.org:9619\n"
    )
    result = explain(SLURM, submit + "request_cpus = 8\nqueue\n")
    assert (result.status, "takes route Main" in result.out) == (0, True)
    assert "lost: RequestCpus is 8" in result.out


def test_a_job_made_of_set_alone_goes_through_the_schedd(shunter, write):
    site = write(
        "site.conf",
        "JOB_ROUTER_ROUTE_A = TargetUniverse = 5\nJOB_ROUTER_ROUTE_NAMES = A\n"
        "SUBMIT_REQUIREMENT_NAMES = Small\nSUBMIT_REQUIREMENT_Small = (xcount ?: 1) <= 64\n",
    )
    assert shunter("explain", "-c", site, "--set", "xcount=64").status == 0
    result = shunter("explain", "-c", site, "--set", "xcount=128")
    assert (result.status, "Small" in result.out) == (1, True)
