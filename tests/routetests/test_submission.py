"""Route tests whose jobs are submit files pass through the schedd first."""

from tests.sites import slurm_routes

SITE = slurm_routes(Big="REQUIREMENTS RequestCpus > 4", Small="") + (
    "JOB_TRANSFORM_NAMES = Floor\nJOB_TRANSFORM_Floor = EVALSET RequestCpus max({RequestCpus, Least ?: 1})\n"
    'SUBMIT_REQUIREMENT_NAMES = Known\nSUBMIT_REQUIREMENT_Known = Owner != "guest"\n'
)


def case(job, route):
    return f'[[case]]\ntext = "executable = x\\nqueue"\njob = {{ {job} }}\nroute = {route}\n'


def test_transforms_and_requirements_see_the_cases_attributes(shunter, write):
    cases = case("Least = 8", '"Big"') + case("Least = 2", '"Small"') + case('Owner = "guest"', "false")
    result = shunter("test", "-c", write("site.conf", SITE), write("cases.toml", cases))
    assert (result.status, result.out) == (0, "3 cases: 3 passed; reached 2 of 2 routes\n")


def test_a_rejected_job_fails_a_case_that_expects_a_route(shunter, write):
    result = shunter(
        "test", "-c", write("site.conf", SITE), write("cases.toml", case('Owner = "guest"', '"Small"'))
    )
    assert result.status == 1
    assert "is not routed: the schedd rejects it: submit requirement Known is not met" in result.out
    assert "Routes" not in result.out
