import json


def test_a_job_in_a_queue_that_was_never_served_waits_for_the_router(shunter, write):
    job = write("job.sub", "executable = /bin/true\nqueue\n")
    assert shunter("submit", "--state", "queue", job).status == 0
    result = shunter("why", "--state", "queue", "1.0", "--format", "json")
    assert (result.status, json.loads(result.out)["cause"]) == (1, "router_down")
