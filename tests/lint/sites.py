"""Small configurations, and what `check` says about them."""

import re

from shunter import check

POOL = "JOB_ROUTER_ROUTE_Fallback = TargetUniverse = 5\nJOB_ROUTER_ROUTE_NAMES = Fallback\n"
JOB = {"ClusterId": "7", "ProcId": "0", "JobUniverse": "5", "JobStatus": "1", "Owner": '"astro001"'}
JOB |= {"Cmd": '"pilot.sh"', "Environment": '""', "Requirements": "true", "RequestCpus": "1"}
JOB |= {"RequestMemory": "128"}


def route(body, name="Main"):
    """A route to Slurm, unless `body` says where it leads. The body starts on its second line."""
    leads = re.search(r"(?im)^\s*(universe|targetuniverse|gridresource)\b", body)
    destination = "" if leads else 'TargetUniverse = 9\nGridResource = "batch slurm"\n'
    return f"JOB_ROUTER_ROUTE_{name} @=jrt\n{body.strip()}\n{destination}@jrt\n"


def site(*bodies):
    names = ["Main", *(f"Route{number}" for number in range(2, len(bodies) + 1))]
    return "".join(map(route, bodies, names)) + f"JOB_ROUTER_ROUTE_NAMES = {' '.join(names)}\n"


def transform(body, when, name="Site"):
    names = f"JOB_ROUTER_{when}_ROUTE_TRANSFORM_NAMES"
    return f"JOB_ROUTER_TRANSFORM_{name} @=jrt\n{body.strip()}\n@jrt\n{names} = $({names}) {name}\n"


def job_text(lines=""):
    attributes = JOB | dict(line.split(" = ", 1) for line in lines.strip().splitlines())
    return "".join(f"{name} = {value}\n" for name, value in attributes.items())


def write(folder, text, name="site.conf"):
    path = folder / name
    path.write_bytes(text.encode(errors="surrogateescape"))
    return path


def findings(folder, text, job=None, **options):
    jobs = [] if job is None else [write(folder, job_text(job), "job.ad")]
    return check([write(folder, text)], jobs=jobs, **options)
