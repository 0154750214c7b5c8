"""What `diff` says of job transforms, submit requirements and submit defaults."""

from tests.sites import job, slurm_routes

ROUTES = slurm_routes(Big="REQUIREMENTS RequestCpus > 4", Small="")
FLOOR = """\
JOB_TRANSFORM_NAMES = Floor
JOB_TRANSFORM_Floor @=end
EVALSET RequestCpus max({{RequestCpus, {}}})
@end
"""
NEED_DISK = "SUBMIT_REQUIREMENT_NAMES = NeedDisk\nSUBMIT_REQUIREMENT_NeedDisk = RequestDisk >= 1048576\n"
SUBMIT = "executable = /bin/true\nrequest_disk = 1MB\nrequest_cpus = $(cpus)\nqueue cpus in (1, 2, 8)\n"


def examples(differences):
    return {
        each["name"]: [
            (one["old"], one["new"], one["jobs"], one["cause"]["text"]) for one in each["examples"]
        ]
        for each in differences
    }


def test_a_transform_that_moves_jobs_is_blamed_for_it(report):
    found = report(ROUTES, ROUTES + FLOOR.format(5), SUBMIT)
    assert found["moves"] == [{"old": "Small", "new": "Big", "count": 2}]
    assert (
        examples(found["routes"])[""][0][3]
        == "job transform Floor: EVALSET RequestCpus max({RequestCpus, 5})"
    )
    assert [each["name"] for each in found["settings"]] == ["JOB_TRANSFORM_NAMES", "JOB_TRANSFORM_Floor"]


def test_a_queued_job_gets_an_edited_transform_but_no_other_a_second_time(report):
    double = "JOB_TRANSFORM_NAMES = Double Floor\nJOB_TRANSFORM_Double = EVALSET Size 2 * Size\n"
    old, new = (ROUTES + FLOOR.format(least) + double for least in (5, 6))
    found = report(old, new, job(1, RequestCpus=5, Size=2) + job(2, RequestCpus=8, Size=2))
    assert found["changed"] == 1
    assert {name: values[0][:3] for name, values in examples(found["attributes"]).items()} == {
        "RequestCpus": ("5", "6", 1),
    }


def test_a_transform_written_anew_that_does_the_same_changes_no_job(report):
    old, new = (
        f"{ROUTES}JOB_TRANSFORM_NAMES = A\nJOB_TRANSFORM_A = EVALSET n {text}\n"
        for text in ("2 * n", "n + n")
    )
    found = report(old, new, job(n=2))
    assert (found["changed"], len(found["settings"])) == (0, 1)


def test_a_new_requirement_names_the_jobs_that_it_would_reject(diff):
    result = diff(ROUTES, ROUTES + NEED_DISK, job(1, RequestDisk=1000) + job(2, RequestDisk=2_000_000))
    assert (result.status, result.err) == (1, "")
    assert "1 no longer routed" in result.out
    assert "submit requirement NeedDisk is not met  (job 1.0)" in result.out
    assert "accepted -> rejected" in result.out


def test_a_job_that_both_sides_reject_is_no_difference_and_no_error(diff):
    result = diff(ROUTES + NEED_DISK, ROUTES + NEED_DISK, SUBMIT)
    assert (result.status, result.out, result.err) == (
        0,
        "no difference in 3 jobs\n  3 not routed, as before\n",
        "",
    )


def test_access_points_are_compared_without_routes(diff, report):
    new = "JOB_DEFAULT_REQUESTMEMORY = 32000\nAPPEND_REQUIREMENTS = TARGET.HasScratch =?= true\n"
    result = diff(FLOOR.format(1), FLOOR.format(1) + new, SUBMIT)
    assert (result.status, result.err) == (1, "")
    assert "3 treated differently by the schedd" in result.out
    found = examples(report(FLOOR.format(1), FLOOR.format(1) + new, SUBMIT)["attributes"])
    assert found["RequestMemory"][0][1:] == ("32000", 3, "JOB_DEFAULT_REQUESTMEMORY = 32000")
    assert found["Requirements"][0][3] == "APPEND_REQUIREMENTS = TARGET.HasScratch =?= true"


def test_random_numbers_in_a_transform_are_the_same_on_both_sides(diff):
    config = ROUTES + "JOB_TRANSFORM_NAMES = A\nJOB_TRANSFORM_A = EVALSET Lot random(1000000)\n"
    assert diff(config, config, SUBMIT).status == 0


def test_a_transform_that_the_schedd_would_drop_is_a_warning(diff):
    assert (
        "the schedd would ignore transform A" in diff(ROUTES, ROUTES + "JOB_TRANSFORM_NAMES = A\n", job()).err
    )


def test_an_edited_map_in_a_checkout_is_seen(shunter, write):
    config = "CLASSAD_USER_MAPFILE_G = /etc/condor-ce/groups.map\nJOB_ROUTER_CLASSAD_USER_MAP_NAMES = G\n"
    for side in "old", "new":
        write(f"{side}/site.conf", config + slurm_routes(A='EVALSET AcctGroup userMap("G", Owner)'))
        write(f"{side}/groups.map", f"* astro group_{side}\n")
    paths = "--old", "old/site.conf", "--new", "new/site.conf", "--root", "old", "--root", "new"
    assert '"group_old" -> "group_new"' in shunter("diff", *paths, write("job.ad", job())).out
