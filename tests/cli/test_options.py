import pytest

SITE = "JOB_ROUTER_ROUTE_NAMES = A\nJOB_ROUTER_ROUTE_A = UNIVERSE VANILLA\n"


@pytest.mark.parametrize("job", ["9.0", "9"])
@pytest.mark.parametrize("command", ["explain", "route", "match", "diff"])
def test_a_job_id_in_place_of_a_file_gets_the_command_to_use(shunter, write, command, job):
    site = write("site.conf", SITE)
    result = shunter(command, *(["--old", site, "--new", site] if command == "diff" else ["-c", site]), job)
    assert (result.status, f"`condor_ce_q -l {job} |` before the command" in result.err) == (2, True)


def test_other_names_and_files_that_exist_get_no_such_help(shunter, write):
    site = write("site.conf", SITE)
    assert "condor_ce_q" not in shunter("route", "-c", site, "9.ads").err
    assert shunter("route", "-c", site, write("9.0", 'Owner = "a"\nJobUniverse = 5\n')).status == 0
