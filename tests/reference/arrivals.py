"""Jobs for parity tests: the corpus's, and seeded ones that vary all that a configuration reads."""

import random
import re
from functools import cache

from shunter.classad.formats.files import read_ads
from tests.reference.tools import CORPUS

# Values for what the stock transforms read, sensible and otherwise.
STOCK_INPUTS = {
    "xcount": ["1", "8", "0", '"4"', "2.5", "RequestCpus", "undefined", '""'],
    "RequestCpus": ["1", "4", "0", "2 + 2", '"8"', "1.5", "MissingAttribute"],
    "RequestGPUs": ["0", "1", "4", "undefined"],
    "RequestMemory": ["1024", "ifThenElse(MemoryUsage =!= undefined,MemoryUsage,1)"],
    "maxMemory": ["4000", "32000", "1500.5", '"2G"', "RequestMemory * 2", "undefined"],
    "maxWallTime": ["60", "2880", "0.5", '"long"', "undefined"],
    "minWalltime": ["5", "2.5", "maxWallTime / 2"],
    "BatchRuntime": ["3600", "59", "undefined"],
    "BatchQueue": ['"short"', '""', "undefined"],
    "queue": ['"prod"', '"production"', '"Production"', '""', "7", "undefined"],
    "WantWholeNode": ["true", "false", "1", "undefined", '"yes"', '"true"', "xcount > 4"],
    "Requirements": ["true", "TRUE", "(true)", 'TARGET.Arch == "X86_64" || TARGET.Memory > 2048'],
    "Environment": ['""', '"B=2 a=1"', "\"X='a b' Y='it''s' HOME=/home/é\"", '"broken"', '"P=c:\\\\d"', "3"],
    "Env": ['"OLD=1;STYLE=2"'],
    "OnExitHold": ["false", "ExitCode =!= 0"],
    "OnExitHoldReason": ['"it failed"'],
    "onexitholdsubcode": ["7"],
    "PeriodicRemove": ["time() - QDate > 3600"],
    "default_CERequirements": ['"Walltime,Owner"', '""'],
    "CERequirements": ['"Mine"'],
    "AuthTokenIssuer": ['"https://tokens.example.org"', '"https://other.example.org"'],
    "authTokenSubject": ['"pilot-7"'],
    "x509UserProxyFirstFQAN": ['"/cms/Role=pilot/Capability=NULL"', '"/atlas/Role=NULL"'],
    "x509UserProxySubject": ['"/DC=org/CN=Pilot"'],
    "Owner": ['"astro001"', '"cms017"', '"root"', '"nagios"'],
    "ProcId": ["0", "1", "2", "3"],
    "JobUniverse": ["5", "5", "5", "1", "7"],
    "JobStatus": ["1", "2", "4"],
    "Out": ['"_condor_stdout"', '"logs/out"'],
    "Err": ['"_condor_stderr"'],
    "TransferOutputRemaps": [
        '"_condor_stdout=/home/a/out; _condor_stderr = err\\;1;"',
        '"logs = /data/logs; junk; /data/logs=/final"',
        '""',
        "undefined",
    ],
    "TransferInput": ['"a.txt,b.txt"'],
    "routename": ['"Earlier"'],
    "RoutedToJobId": ['"3.0"'],
    "NUMCKPTS": ["3"],
    "CurrentHosts": ["1"],
    "ClaimId": ['"secret"'],
    "GridResource": ['"condor elsewhere"'],
}
_FIXED_KIND = ("owner", "procid", "jobuniverse", "requirements")


@cache
def corpus_jobs():
    entries = [entry for path in sorted((CORPUS / "jobs").iterdir()) for entry in read_ads(str(path))]
    return [{name: entry.ad.text(name) for name in entry.ad} for entry in entries if entry.ad]


def generated_jobs(config_text, count, seed=1):
    dice = random.Random(seed)
    wanted = _condition_inputs(config_text)
    jobs = []
    for _ in range(count):
        density = dice.choice((0.05, 0.2, 0.5))
        chosen = {name: values for name, values in STOCK_INPUTS.items() if dice.random() < density}
        chosen |= {name: values for name, values in wanted.items() if dice.random() < 0.7}
        spelt_once = {name.lower(): (name, values) for name, values in chosen.items()}
        jobs.append({name: dice.choice(values) for name, values in spelt_once.values()})
    return jobs


def _condition_inputs(config_text):
    """For each name in a condition, the literals near it and values of the kind that it is tested for."""
    known = {name.lower(): values for name, values in STOCK_INPUTS.items()}
    inputs = {}
    for condition in re.findall(r"(?im)^\s*(?:REQUIREMENTS|\w+_SOURCE_JOB_CONSTRAINT)\b(.*)", config_text):
        strings = re.findall(r'"[^"\\^]*"', condition)
        bare = re.sub(r'"[^"]*"', "", condition)
        numbers = [str(int(number) + step) for number in re.findall(r"\b\d+\b", bare) for step in (0, 1)]
        for name in re.findall(r"\b[A-Za-z_]\w*\b(?![.(])", bare):
            if name.lower() not in ("true", "false", "undefined", "error", "is", "isnt", "clusterid"):
                values = known.get(name.lower()) if name.lower() in _FIXED_KIND else None
                guesses = strings + numbers or known.get(name.lower()) or ["true", "true", "false"]
                inputs.setdefault(name, []).extend(values or guesses)
    return inputs
