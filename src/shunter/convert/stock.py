"""What a CE did to every old route through its generated defaults, and what its transforms do instead."""

from collections.abc import Iterable
from functools import cache

from shunter.classad.syntax.nodes import references
from shunter.config.syntax import list_items
from shunter.config.text import SourceText
from shunter.convert.dialect import modernised
from shunter.transform.old_syntax import OldAd, OldAttribute, read_old_ad

GENERATED = "JOB_ROUTER_DEFAULTS_GENERATED"
FILE = "<old CE defaults>"
TRANSFORMS = frozenset(
    list_items("""base cleanup origrequests wholenode cpus gpus memory queue batchruntime cerequirements
    onexithold env""")
)

# The part of the old defaults that a site's own expressions could build on, for jobs that don't ask for a
# whole node. Today these values are missing, or come only after the route.
_OLD_VALUES = """[
  copy_RequestCpus = "orig_RequestCpus";
  copy_RequestGPUs = "orig_RequestGPUs";
  set_osg_environment = "";
  set_CondorCE = 1;
  set_RequestMemory = OriginalMemory;
  set_RequestCpus = OriginalCpus;
  set_RequestGPUs = OriginalGPUs;
  set_JobMemory = OriginalMemory;
  set_JobCpus = OriginalCpus;
  set_JobGPUs = OriginalGPUs;
  eval_set_OriginalMemory = maxMemory ?: default_maxMemory ?: 2000;
  eval_set_remote_OriginalMemory = maxMemory ?: default_maxMemory ?: 2000;
  eval_set_OriginalCpus = xcount ?:
    ifThenElse((orig_RequestCpus ?: 1) > 1, orig_RequestCpus, default_xcount ?: 1);
  eval_set_OriginalGPUs = orig_RequestGPUs;
  eval_set_remote_NodeNumber = xcount ?: default_xcount ?: 1;
  eval_set_remote_SMPGranularity = xcount ?: default_xcount ?: 1;
  eval_set_remote_queue = batch_queue ?: queue ?: default_queue ?: "";
  eval_set_BatchRuntime = 60 * maxWallTime ?: orig_BatchRuntime ?: 60 * (default_maxWallTime ?: 4320);
  eval_set_CERequirements = strcat(default_CERequirements, ",CondorCE") ?: "CondorCE";
]"""
# An old default's `eval_set_` ran after any `set_` of the site's.
EVALUATED = frozenset(
    list_items("""environment originalmemory remote_originalmemory originalcpus originalgpus
    remote_nodenumber remote_smpgranularity remote_queue batchruntime cerequirements""")
)
# The stock transforms write these after the route: for all jobs or some; and for whole nodes in a pool.
OVERWRITTEN = frozenset(
    list_items("""requestcpus requestmemory jobmemory jobisrunning remote_nodenumber remote_smpgranularity
    batchruntime cerequirements condorce onexithold onexitholdreason onexitholdsubcode""")
)
OVERWRITTEN_IN_POOL = frozenset(
    list_items("requestgpus originalcpus originalmemory originalgpus remote_originalmemory jobcpus jobgpus")
)
# Attributes then and variables now, each with the value that stood in for an undefined one.
VARIABLES = {
    "default_maxmemory": "2000",
    "default_xcount": "1",
    "default_maxwalltime": "$(ROUTED_JOB_MAX_TIME:4320)",
    "default_queue": '""',
    "default_pilot_job_env": '""',
}
# Attributes that the old defaults read, each with the first attribute that was computed from it.
INPUTS = {
    "maxmemory": "OriginalMemory",
    "xcount": "OriginalCpus",
    "maxwalltime": "BatchRuntime",
    "queue": "remote_queue",
    "batch_queue": "remote_queue",
    "default_cerequirements": "CERequirements",
    "default_maxmemory": "OriginalMemory",
    "default_xcount": "OriginalCpus",
    "default_maxwalltime": "BatchRuntime",
    "default_queue": "remote_queue",
    "default_pilot_job_env": "environment",
}
# The old defaults passed over these if their value was undefined; the stock transforms, only if absent.
TESTED_FOR_PRESENCE = ("xcount", "maxWallTime", "queue", "default_CERequirements")
# The old defaults read these at a time when they had made RequestMemory undefined.
READ_BEFORE_MEMORY = ("maxmemory", "default_maxmemory", "xcount", "default_xcount")
# The old defaults copied these, unless a route took that copy for a name of its own.
COPIED = frozenset(list_items("environment requestcpus requestgpus batchruntime onexithold wantwholenode"))
# They made these anew from their copies, after any `delete_`.
RESTORED = ("requestcpus", "requestgpus", "batchruntime", "onexithold")
# Setting the first was the way to change the second.
REQUESTS = {"originalmemory": "requestmemory", "originalcpus": "requestcpus", "originalgpus": "requestgpus"}
_STILL_SET = OVERWRITTEN | {"requestgpus", "osg_environment"}
# Sorts after the key of every edit.
_END = "~"
_Writers = dict[str, list[tuple[str, OldAttribute]]]


@cache
def _old_values() -> OldAd:
    return read_old_ad(modernised(SourceText.of(_OLD_VALUES, FILE)))[0]


def written_by(attribute: OldAttribute) -> str:
    """Return the lower-case name of the job attribute that a `set_`, `eval_set_` or `copy_` writes.

    The result is empty for any other attribute of the old route.
    """
    keyword, name = attribute.edit
    if keyword == "COPY":
        return attribute.source.text.strip('"').lower()
    return name.lower() if keyword in ("SET", "EVALSET") else ""


def names_read(attribute: OldAttribute) -> set[str]:
    """Return the lower-case names of the job attributes that one attribute of an old route reads.

    For `copy_X` that is X. For any other, it is those that its expression names, except with `TARGET.`.
    """
    keyword, name = attribute.edit
    if keyword == "COPY":
        return {name.lower()}
    return {found.name.lower() for found in references(attribute.node) if found.prefix != "target"}


def relied_on(ad: OldAd) -> dict[str, list[OldAttribute]]:
    """Find the attributes of the CE's old JOB_ROUTER_DEFAULTS on which an old route depends.

    Maps the key of each `set_` or `eval_set_` in the route to the defaults without which its result would
    change. One that needs none is left out.
    """
    writers: _Writers = {}
    for key, attribute in (_old_values() | ad).items():
        writers.setdefault(written_by(attribute), []).append((key, attribute))
    needs = {}
    for key, attribute in ad.items():
        keyword, name = attribute.edit
        if keyword == "EVALSET":
            request = [REQUESTS[name.lower()]] if name.lower() in REQUESTS else []
            needs[key] = _providers(ad, writers, [*names_read(attribute), *request], key)
        elif key == "set_default_queue":
            # The only default that must now be evaluated within the route.
            needs[key] = _providers(ad, writers, names_read(attribute), "eval_set_remote_queue")
        elif keyword == "SET":
            needs[key] = _providers(ad, writers, names_read(attribute) - _STILL_SET, _END)
    return {key: found for key, found in needs.items() if found}


def comes_too_late(default: OldAttribute, key: str) -> bool:
    """Whether one of the CE's old defaults still had no value when the route's edit `key` was evaluated.

    HTCondor ran the `eval_set_` edits in order of name, so the default may read one that ran later.
    """
    is_lazy = default.edit[0] == "SET" and key.startswith("eval_set_")
    return is_lazy and any(key < f"eval_set_{name}" for name in names_read(default))


def _providers(ad: OldAd, writers: _Writers, names: Iterable[str], before: str) -> list[OldAttribute]:
    """The old defaults that had given `names` their values when the edit `before` ran."""
    found = []
    pending = [(name, before) for name in sorted(names)]
    seen = set(pending)
    while pending:
        name, moment = pending.pop()
        for key, attribute in writers.get(name, []):
            keyword = attribute.edit[0]
            if keyword == "EVALSET" and key >= moment:
                continue
            if key not in ad:
                found.append(attribute)
            if keyword != "COPY" and (key not in ad or (keyword == "SET" and moment != _END)):
                reads = {(each, key if keyword == "EVALSET" else moment) for each in names_read(attribute)}
                if key not in ad and keyword == "SET":
                    # The stock transforms will evaluate it, so all that it reads must be there in the end.
                    reads |= {(each, _END) for each in names_read(attribute)}
                pending += sorted(reads - seen)
                seen |= reads
    return found
