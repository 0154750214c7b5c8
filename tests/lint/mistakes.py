"""Many spellings of each mistake. A case raises one finding, on the line that starts with `>>`."""

from typing import NamedTuple

from tests.lint.sites import site, transform

MARK = ">>"
PLAIN = site("")


class Mistake(NamedTuple):
    """`repaired` is part of the text once the fixes are made; None if there is no fix."""

    rule: str
    marked: str
    repaired: str | None = None
    job: str | None = None

    @property
    def text(self):
        return self.marked.replace(MARK, "")

    @property
    def line(self):
        return self.marked[: self.marked.index(MARK)].count("\n") + 1


def _marked(body):
    return body if MARK in body else MARK + body


def in_route(rule, body, repaired=None, job=None):
    text = site(body.replace(MARK, "")).replace(body.replace(MARK, ""), _marked(body), 1)
    return Mistake(rule, text, repaired, job)


def in_pre(rule, body, repaired=None):
    return Mistake(rule, PLAIN + transform(_marked(body), "PRE"), repaired)


def in_post(rule, body, repaired=None):
    return Mistake(rule, PLAIN + transform(_marked(body), "POST"), repaired)


def setting(rule, lines, repaired=None):
    return Mistake(rule, PLAIN + _marked(lines) + "\n", repaired)


def shadowed(*conditions):
    text = site(*(each and f"REQUIREMENTS {each}" for each in conditions))
    last = f"JOB_ROUTER_ROUTE_Route{len(conditions)} "
    return Mistake("shadowed-route", text.replace(last, MARK + last))


def head(rule, body, repaired=None, job=None):
    return Mistake(rule, MARK + site(body), repaired, job)


POOL = "TargetUniverse = 5\n>>"
MISTAKES = [
    in_route("submit-keyword", 'Set batch_queue = "gpu"', 'Set BatchQueue = "gpu"'),
    in_route("submit-keyword", "SET Periodic_Hold NumJobStarts > 1", "SET PeriodicHold"),
    in_route("submit-keyword", "DEFAULT request_gpus 1", "DEFAULT RequestGPUs 1"),
    in_route("submit-keyword", "EVALSET accounting_group Owner", "EVALSET AccountingGroup"),
    in_route("submit-keyword", "SET request_memory 4000", "SET maxMemory 4000"),
    in_route("submit-keyword", "batch_queue = gpu", 'SET BatchQueue "gpu"'),
    in_route("submit-keyword", '+ProjectName = "sky"', 'SET ProjectName "sky"'),
    in_route("submit-keyword", 'MY.Site = "north"', 'SET Site "north"'),
    in_route("submit-keyword", "REQUIREMENTS request_gpus > 0", "RequestGPUs > 0"),
    in_post("submit-keyword", 'SET batch_project "sky"', "SET BatchProject"),
    in_route("default-as-attribute", 'SET default_queue "grid"', "default_queue = grid\n"),
    in_route("default-as-attribute", "set DEFAULT_XCOUNT = 8", "DEFAULT_XCOUNT = 8\n"),
    in_route("default-as-attribute", "EVALSET default_maxWallTime 24 * 60", "EVALMACRO default_maxWallTime"),
    in_route("default-as-attribute", 'DEFAULT default_pilot_job_env "A=1"', 'env = "A=1"'),
    in_route("default-as-attribute", "SET MaxIdleJobs 50", "MaxIdleJobs = 50"),
    in_route("default-as-attribute", 'SET account "sky"\nSET BatchProject "$(account)"', "account = sky"),
    in_pre("default-as-attribute", "SET default_maxMemory 6000", "default_maxMemory = 6000"),
    in_route("default-as-variable", "default_CERequirements = Walltime,Tier", '"Walltime,Tier"'),
    in_route("default-as-variable", 'BatchQueue = "gpu"', 'SET BatchQueue "gpu"'),
    in_route("default-as-variable", "maxMemory = 4000", "SET maxMemory 4000"),
    setting("default-as-variable", 'default_CERequirements = "Walltime"'),
    in_route(
        "old-prefix",
        'eval_set_BatchProject = strcat("p", Owner);',
        'EVALSET BatchProject strcat("p", Owner)\n',
    ),
    in_route("old-prefix", 'copy_Cmd = "orig_Cmd"', "COPY Cmd orig_Cmd"),
    in_route("old-prefix", "Delete_PeriodicHold = true", "DELETE PeriodicHold\n"),
    in_route("old-prefix", 'set_default_queue = "long"', "\ndefault_queue = long\n"),
    in_route("near-miss-name", 'REQUIREMENTS Onwer == "astro"'),
    in_route("near-miss-name", 'SET BatchQeue "gpu"'),
    in_route("near-miss-name", "default_maxMemroy = 4000"),
    in_route("near-miss-name", "default_max_walltime = 60"),
    in_route("near-miss-name", "MaxIdleJob = 10"),
    in_route("near-miss-name", 'EVALSET Pilot orig_AuthTokenSubjekt ?: "none"'),
    in_route("near-miss-name", 'SET SiteLabel "north"\n>>SET BatchProject "$(MY.SiteLable)"'),
    in_route("near-miss-name", 'account = sky\nSET Account "$(account)"\n>>SET BatchProject "$(acount)"'),
    setting("not-listed", "JOB_ROUTER_ROUTE_Spare @=end\nTargetUniverse = 5\n@end"),
    setting("not-listed", "job_router_transform_Label @=end\nSET Site 1\n@end"),
    Mistake("not-listed", ">>JOB_ROUTER_ROUTE_Pool = TargetUniverse = 5\n"),
    setting(
        "not-listed", 'JOB_ROUTER_ROUTE_Slurm_Cluster @=end\nGridResource = "batch slurm"\nMaxJobs = 5\n@end'
    ),
    setting("listed-undefined", "JOB_ROUTER_ROUTE_NAMES = Gpu, Main"),
    setting("listed-undefined", "JOB_ROUTER_ROUTE_NAMES = Mian", "NAMES = Main\n"),
    setting(
        "listed-undefined",
        "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = $(JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES) UidAcctGrp",
        "UidAcctGroup",
    ),
    setting("misspelt-setting", "JOB_ROUTER_ROUND_ROBIN = true", "JOB_ROUTER_ROUND_ROBIN_SELECTION ="),
    setting("misspelt-setting", "CONDORCE_MAX_JOB = 100", "CONDORCE_MAX_JOBS ="),
    setting("misspelt-setting", "JOB_ROUTER_SCHEDD2_SPOL = /var/lib/condor/spool", "SPOOL ="),
    Mistake(
        "misspelt-setting", PLAIN.replace("JOB_ROUTER_ROUTE_NAMES", ">>JOB_ROUTER_ROUTE_NAME"), "NAMES ="
    ),
    Mistake("misspelt-setting", PLAIN.replace("JOB_ROUTER_ROUTE_NAMES", ">>JOB_ROUTER_ROUTES"), "NAMES ="),
    Mistake(
        "misspelt-setting", PLAIN.replace("JOB_ROUTER_ROUTE_Main", ">>JOB_ROUTE_Main"), "ROUTER_ROUTE_Main"
    ),
    Mistake(
        "misspelt-setting", PLAIN.replace("JOB_ROUTER_ROUTE_Main", ">>JOB_ROUTER_ROUTES_Main"), "ROUTE_Main"
    ),
    setting(
        "misspelt-setting",
        transform("SET Site 1", "POST").replace("JOB_ROUTER_TRANSFORM_Site", "JOB_TRANSFORM_Site"),
        "JOB_ROUTER_TRANSFORM_Site",
    ),
    setting(
        "misspelt-setting",
        "JOB_ROUTER_TRANSFORM_Site = SET Site 1\n"
        ">>JOB_ROUTER_POST_ROUTE_TRANSFORMS = $(JOB_ROUTER_POST_ROUTE_TRANSFORMS) Site",
        "NAMES = $(JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES) Site",
    ),
    setting(
        "stock-list-replaced", "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = UidAcctGroup", "NAMES) UidAcctGroup"
    ),
    setting("stock-list-replaced", "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES ="),
    setting(
        "stock-list-replaced",
        "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = $(JOB_ROUTER_POST_ROUTE_TRANSFORMS) UidAcctGroup",
        "= $(JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES) Uid",
    ),
    setting("defined-twice", "JOB_ROUTER_ROUTE_MAIN @=end\nTargetUniverse = 5\n@end"),
    setting("defined-twice", "JOB_ROUTER_TRANSFORM_Env @=end\nSET Site 1\n@end"),
    in_route("bare-word", "EVALSET BatchProject sky42", '"sky42"'),
    in_route("bare-word", "SET BatchQueue gpu-long", '"gpu-long"'),
    in_route("bare-word", "SET AccountingGroup group_cms.prod", '"group_cms.prod"'),
    in_route("bare-word", 'SET BatchQueue RequestGPUs > 0 ? gpu : "cpu"', '? "gpu" :'),
    in_route("bare-word", "REQUIREMENTS Owner == alice", '== "alice"'),
    in_route("bare-word", "REQUIREMENTS regexp(cms, Owner)", '("cms",'),
    in_route("bare-word", "SET AcctGroupUser $(MY.Owner)", '"$(MY.Owner)"'),
    in_route("bare-word", "part = gpu\n>>SET BatchQueue $(part)", '"$(part)"'),
    in_route("bare-word", "extra = 500\n>>EVALSET maxMemory maxMemory + extra", "+ $(extra)"),
    in_route("bare-word", POOL + "SET Requirements TARGET.OpSys == LINUX", '"LINUX"'),
    in_route("single-quotes", "SET BatchQueue 'gpu'", '"gpu"'),
    in_route("single-quotes", "REQUIREMENTS regexp('^cms', Owner)", '"^cms"'),
    in_route("single-quotes", "GridResource = 'batch slurm'", '"batch slurm"'),
    in_route("single-quotes", "default_pilot_job_env = 'A=1'", '"A=1"'),
    in_route("setting-quotes", 'default_queue = "gpu"', "= gpu\n"),
    in_route("setting-quotes", "default_queue = 'gpu'", "= gpu\n"),
    in_route("setting-quotes", 'default_maxMemory = "4000"', "= 4000\n"),
    in_route("setting-quotes", "default_pilot_job_env = A=1 B=$(MY.Owner)", '"A=1 B=$(MY.Owner)"'),
    in_route("setting-quotes", 'part = "gpu"\nSET BatchQueue "$(part)"', "part = gpu"),
    setting("setting-quotes", 'default_queue = "gpu"', "= gpu\n"),
    setting("setting-quotes", "CONDORCE_PILOT_JOB_ENV = SCRATCH=/tmp", '"SCRATCH=/tmp"'),
    in_route("type-mismatch", 'REQUIREMENTS "8" <= xcount', " 8 <= "),
    in_route("type-mismatch", 'REQUIREMENTS (xcount ?: 1) =?= "8"', "=?= 8"),
    in_route("type-mismatch", "REQUIREMENTS Owner == 1001", '"1001"'),
    in_route("type-mismatch", 'REQUIREMENTS WantWholeNode == "True"', "== True"),
    in_route("type-mismatch", 'SET maxMemory "4000"', "maxMemory 4000"),
    in_route("type-mismatch", 'EVALSET BatchProject "group_" + Owner'),
    in_route("type-mismatch", "REQUIREMENTS Tier > 1", '"1"', job='Tier = "2"'),
    in_route("dead-write", "SET RequestMemory 4000", "SET maxMemory 4000"),
    in_route("dead-write", "DEFAULT RequestMemory 4000", "DEFAULT maxMemory 4000"),
    in_route("dead-write", "EVALSET RequestMemory = maxMemory * 1.1", "maxMemory = int(maxMemory * 1.1)"),
    in_route("dead-write", "COPY WantedMemory RequestMemory"),
    in_route("dead-write", "if defined MY.big\n>>SET RequestMemory 8000\nendif", "SET maxMemory"),
    in_route("dead-write", "SET remote_NodeNumber 8", "SET xcount 8"),
    in_route("dead-write", "SET BatchRuntime 3600"),
    in_route("dead-write", 'SET Environment "A=1"'),
    in_route("dead-write", 'SET CERequirements "Walltime"'),
    in_route("dead-write", "SET Site 1\nSET Site 2"),
    in_route("dead-write", "default_queue = a\ndefault_queue = b"),
    in_pre("dead-write", "SET RequestMemory 4000", "SET maxMemory 4000"),
    in_pre("dead-write", "MaxJobs = 100"),
    in_post("dead-write", "default_maxMemory = 4000"),
    in_post("dead-write", 'SET Environment "A=1"'),
    Mistake("dead-write", site(">>SET Site 1") + transform("SET Site 2", "POST")),
    in_route("cores-not-forwarded", "SET RequestCpus 8"),
    head("cores-not-forwarded", 'GridResource = "batch pbs"', job="RequestCpus = 4"),
    in_route("route-dropped", "REQUIREMENTS (xcount > 1))", "(xcount > 1)\n"),
    in_route("route-dropped", 'REQUIREMENTS Owner = "a" and xcount >= 1', '== "a" && xcount >= 1'),
    in_route("bad-value", "REQUIREMENTS xcount > 1 # wide", "# wide\nREQUIREMENTS xcount > 1\n"),
    in_route("route-dropped", "REQUIREMENTS xcount > $(WIDE)"),
    in_route("route-dropped", 'REQUIREMENTS Owner == "a"\n  || Owner == "b"\n  || xcount > 1', '"b" \\\n'),
    in_route("route-dropped", "REQUIREMENTS xcount > 1 &&\n  maxMemory == 2000", "&& \\\n"),
    in_route("route-dropped", "REQUIREMENT xcount > 1", "REQUIREMENTS xcount"),
    in_route("route-dropped", "MaxJobs 100", "MaxJobs = 100"),
    in_route("route-dropped", "EVAL_SET Site 1", "EVALSET Site"),
    in_route("route-dropped", "if defined MY.xcount\nSET Site 1"),
    in_route("route-dropped", "if $(MY.xcount) > 1\nSET Site 1\nendif"),
    in_post("bad-statement", "SET Wide xcount > 1\n  || maxMemory == 2000", "1 \\\n"),
    in_post("bad-statement", "use ROLE : Submit"),
    in_post("missing-file", "include : /etc/condor-ce/no-such.rules"),
    in_route("route-dropped", "use ROLE : Submit"),
    in_route("route-dropped", "$(COMMON_LINES)"),
    in_route("route-dropped", "queue = gpu"),
    in_route("route-dropped", "if false\nSET Site 1\nelse\n>>junk\nendif"),
    in_route("bad-value", "DELETE Tier Level"),
    in_post("bad-condition", "if $(MY.xcount) > 1\nSET Site 1\nendif"),
    in_post("bad-condition", 'if Owner == "a"\nSET Site 1\nendif'),
    in_route("bad-value", "default_maxMemory = 4 GB", "= 4096\n"),
    in_route("bad-value", "default_maxMemory = 4000MB", "= 4000\n"),
    in_route("bad-value", "default_maxWallTime = 48h", "= 2880\n"),
    in_route("bad-value", "default_maxWallTime = 48:00:00", "= 2880\n"),
    in_route("bad-value", "default_maxMemory = 4000 # MB", "# MB\ndefault_maxMemory = 4000\n"),
    in_route("bad-value", "default_xcount = 8;", "= 8\n"),
    in_route("bad-value", "default_queue = gpu # new", "= gpu\n"),
    in_route("bad-value", "default_queue = $( MY.Owner )", "$(MY.Owner)"),
    in_route("bad-value", 'GridResource = "batch slurm";', 'slurm"\n'),
    in_route("bad-value", "MaxJobs = 100 # for now", "MaxJobs = 100\n"),
    in_route("bad-value", "MaxJobs = -1"),
    in_route("bad-value", "SET maxMemory 4G", "4096"),
    in_route("bad-value", "EVALSET maxMemory 4 GB", "4096"),
    in_route("bad-value", 'SET BatchQueue "gpu";', '"gpu"\n'),
    in_route("bad-value", 'SET BatchQueue "gpu" # new', '"gpu"\n'),
    in_route("bad-value", 'SET BatchProject "$( MY.Owner )"', '"$(MY.Owner)"'),
    in_route("bad-value", "SET Cores $( MY.xcount )", "$(MY.xcount)"),
    in_route("bad-value", "SET Site $(MY.xcount) # note", "$(MY.xcount)\n"),
    in_route("bad-value", 'SET Cores "$(MY.xcount:-1)"'),
    setting("bad-value", "ROUTED_JOB_MAX_TIME = 3 days", "= 4320"),
    in_route("frozen-policy", "evalset periodicremove = time() - QDate > 3600", "SET periodicremove"),
    in_route("frozen-policy", "EVALSET OnExitHold ExitCode =!= 0", "SET OnExitHold"),
    in_route("frozen-policy", POOL + "EVALSET Requirements TARGET.Cpus > 1", "\nSET Requirements"),
    in_route("self-reference", "SET RequestGPUs RequestGPUs ?: 1", "EVALSET RequestGPUs"),
    in_route("self-reference", 'SET Args strcat(MY.args, " -v")', "EVALSET Args"),
    in_route(
        "self-reference", POOL + "SET Requirements Requirements && TARGET.Ok", "($(MY.Requirements)) &&"
    ),
    in_route("self-reference", "SET Before Tier\n>>SET Tier Before + 1"),
    in_route("used-before-set", 'EVALSET Label strcat(Tier, "x")\nEVALSET Tier "a"', '"a"\nEVALSET Label'),
    in_route("used-before-set", 'SET BatchQueue "$(part)"\npart = gpu', "gpu\nSET BatchQueue"),
    in_route("used-before-set", "EVALSET maxMemory xcount * 2000\nDEFAULT xcount 1", "1\nEVALSET maxMemory"),
    in_route("used-before-set", "EVALSET Share remote_NodeNumber / 2"),
    Mistake("condition-sees-original", site(">>REQUIREMENTS Tier == 1") + transform("SET Tier 1", "PRE")),
    Mistake(
        "condition-sees-original",
        site('>>REQUIREMENTS AcctGroup =?= "cms"')
        + "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = $(JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES) UidAcctGroup\n",
    ),
    in_route("condition-sees-original", "EVALSET IsWide xcount > 4\n>>REQUIREMENTS IsWide"),
    in_route("token-renamed", 'SET Pilot "$(MY.AuthTokenSubject)"', "$(MY.orig_AuthTokenSubject)"),
    in_route("token-renamed", "if defined MY.authtokenissuer\nSET Site 1\nendif", "MY.orig_authtokenissuer"),
    in_route("token-renamed", "COPY AuthTokenSubject Pilot", "COPY orig_AuthTokenSubject"),
    in_route("token-renamed", 'REQUIREMENTS regexp("cms", orig_AuthTokenGroups)', ", AuthTokenGroups)"),
    in_pre(
        "token-renamed", "REQUIREMENTS AuthTokenIssuer =!= undefined\nSET Site 1", " orig_AuthTokenIssuer"
    ),
    in_route("target-undefined", "REQUIREMENTS target.xcount > 1", "REQUIREMENTS xcount"),
    in_route("target-undefined", "EVALSET Pilot TARGET.Owner", "Pilot Owner"),
    in_route("requirements-equals", "Requirements=xcount > 1", "Requirements xcount"),
    in_post("requirements-equals", "REQUIREMENTS = xcount > 1\nSET Site 1", "REQUIREMENTS xcount"),
    shadowed("", "RequestGPUs > 0"),
    shadowed("true", ""),
    shadowed("xcount > 1", "XCount >= 8"),
    shadowed("(xcount ?: 1) > 1", "8 == xcount"),
    shadowed('Owner == "cms"', '(RequestGPUs > 0) && Owner =?= "CMS"'),
    shadowed('Owner == "a" || Owner == "b"', 'Owner == "b"'),
    shadowed('regexp("^cms", Owner)', 'xcount > 1 && REGEXP("^cms", (owner))'),
    shadowed("RequestGPUs isnt undefined", "RequestGPUs > 1"),
    shadowed('Owner == "a"', 'Owner == "b"', 'xcount > 1 && (Owner == "a" || Owner == "b")'),
    in_route("compare-undefined", "REQUIREMENTS UNDEFINED == xcount", "UNDEFINED =?= xcount"),
    in_route(
        "compare-undefined", "EVALSET xcount ifThenElse(xcount==undefined, 1, xcount)", "xcount=?=undefined"
    ),
    in_route("case-only-miss", 'REQUIREMENTS stringListMember(queue, "a,prod")', job='queue = "Prod"'),
    in_route("case-only-miss", 'REQUIREMENTS "cms" is Owner', job='Owner = "CMS"'),
    in_route("ternary-precedence", "REQUIREMENTS isUndefined(xcount) ? 1 : xcount > 4"),
    in_route("ternary-precedence", "REQUIREMENTS Ready && (Cores =!= undefined ? Cores : 1 > 4)"),
    in_route(
        "pasted-expression", POOL + "SET Requirements TARGET.Ok && $(my.requirements)", "($(my.requirements))"
    ),
    in_route("pasted-expression", "default_maxWallTime = 10+5", "(10+5)"),
    in_route("slot-on-grid-route", "SET RequestGPUs target.TotalGPUs"),
    in_post(
        "slot-on-grid-route", "SET RequestMemory TARGET.Memory", "(TARGET.Memory) ?: $(MY.RequestMemory)"
    ),
    setting("old-syntax", "JOB_ROUTER_ENTRIES_FILE = /etc/routes"),
    setting("old-syntax", "JOB_ROUTER_DEFAULTS = [ MaxJobs = 5 ]"),
    Mistake("old-syntax", ">>" + site("[\nRequirements = true;\nTargetUniverse = 5;\n]")),
    setting("old-syntax", transform("[\nRequirements = Big;\nset_Site = 1;\n]", "POST")),
    setting(
        "bad-value", "JOB_ROUTER_ROUTE_NAMES = Main # the only one", "one\nJOB_ROUTER_ROUTE_NAMES = Main\n"
    ),
    setting("bad-value", "JOB_ROUTER_ROUTE_NAMES = Main;", "Main\nJOB_ROUTER_ROUTE_NAMES = Main\n"),
    setting(
        "bad-value",
        "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = $( JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES ) UidAcctGroup",
        "$(JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES) Uid",
    ),
    setting(
        "misspelt-setting", "JOB_ROUTER_TRANSFORM_NAMES = A\nJOB_ROUTER_TRANSFORM_A = SET B 1", "NAMES) A"
    ),
    setting("compare-undefined", "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = TARGET.Ready != undefined", "=!="),
    in_route("bare-word", "SET BatchQueue Production", '"Production"'),
    in_route("submit-keyword", "SET MY.Site 1", "SET Site 1"),
    in_route("near-miss-name", 'SET BatchQueue "$(default_queu)"'),
    in_route("dead-write", "SET NodeNumber 8"),
    in_route("ternary-precedence", 'REQUIREMENTS Owner == "a" && xcount ? xcount : 1'),
    head("no-destination", "UNIVERSE grid"),
    in_route("no-destination", 'Universe = "vanilla"', "TargetUniverse = 5"),
    in_route("no-destination", 'GridResource = "bach slurm"'),
    in_route("bad-value", "TargetUniverse = vanilla", "TargetUniverse = 5"),
    in_route("near-miss-name", 'TargetUniverse = 9\n>>GridResouce = "batch slurm"'),
    in_route("pasted-characters", "REQUIREMENTS Owner == \u201ca\u201d", '"a"'),
    in_route("pasted-characters", "SET BatchQueue \u201cgpu\u201d", '"gpu"'),
    in_route("pasted-characters", "SET\u00a0Site 1", "SET Site"),
    in_route("needs-targetuniverse", "UNIVERSE 5\nSET WantWholeNode true", "TargetUniverse = 5"),
    in_route("implausible-walltime", "default_maxWallTime = 48 * 3600"),
    in_route("implausible-walltime", "DEFAULT maxWallTime 86400"),
    setting("implausible-walltime", "ROUTED_JOB_MAX_TIME = 259200"),
    in_route("fractional-request", "default_maxMemory = 2.5 * 1024", "int(2.5 * 1024)"),
    in_route("fractional-request", "SET maxWallTime 90.0", "int(90.0)"),
    in_route(
        "fractional-request", "pad = 1.1\n>>EVALSET maxMemory maxMemory * $(pad)", "int(maxMemory * $(pad))"
    ),
    in_route("fractional-request", "EVALSET maxMemory 2000 * Pad", "int(2000 * Pad)", job="Pad = 1.5"),
    in_post("fractional-request", "EVALSET RequestMemory RequestMemory * 1.1", "int(RequestMemory * 1.1)"),
    in_post("fractional-request", "EVALSET BatchRuntime real(BatchRuntime) / 2", "int(real("),
    in_route("bare-word", "SET BatchQueue HighMem", '"HighMem"'),
    in_route("bare-word", "DEFAULT queue gpuA100", '"gpuA100"'),
    in_route("bare-word", "EVALSET BatchQueue Production", '"Production"'),
    in_route("bare-word", "REQUIREMENTS Owner == Alice", '"Alice"'),
    in_route("bare-word", 'REQUIREMENTS member(Owner, {"alice", bob})', '"bob"'),
    in_route("bad-value", "default_xcount = eight"),
    in_route("bad-value", "default_maxWallTime = UNLIMITED"),
    in_route("bad-value", "per_job = 4000\n>>default_maxMemory = per_job", "= $(per_job)"),
    in_route("bad-value", "REQUIREMENTS maxMemory > 4000;", "4000\n"),
    setting("bad-value", "SIZE = 4GB\nLARGE = $(SIZE)\ndefault_maxMemory = $(LARGE)", "SIZE = 4096"),
    in_route("setting-quotes", 'part = "gpu"\ndefault_queue = $(part)', "part = gpu"),
    in_route("pasted-expression", "old = $(MY.Requirements)\n>>SET Requirements $(old) && Ok", "($(old))"),
    in_route("near-miss-name", 'REQUIREMENTS AuthTokenIsuer == "https://example.org"'),
    in_route("near-miss-name", 'queue_name = gpu\n>>SET BatchQueue "$(queue_nmae)"'),
    in_route("slot-on-grid-route", "default_maxMemory = TARGET.Memory"),
    in_route("condition-sees-original", "SET IsWide RequestCpus > 4\n>>REQUIREMENTS IsWide"),
    in_route("dead-write", 'SET RouteName "grid"'),
    in_route("case-only-miss", 'REQUIREMENTS regexp("^cms[0-9]+", Owner)', job='Owner = "CMS001"'),
    shadowed('regexp("^cms", Owner)', 'Owner =?= "cmsprod" && xcount > 1'),
    shadowed('stringListMember(Owner, "a,b")', 'Owner =?= "b"'),
    Mistake("listed-undefined", PLAIN.replace("NAMES = Main", 'NAMES = >>"Main"'), "NAMES = Main"),
    Mistake("listed-undefined", PLAIN.replace("S = Main", "S = >>JOB_ROUTER_ROUTE_Main"), "NAMES = Main"),
    Mistake(
        "block-marker",
        MARK + site("REQUIREMENTS Big", "").replace("\n@jrt", "", 1),
        "@jrt\nJOB_ROUTER_ROUTE_R",
    ),
    Mistake(
        "old-syntax",
        '>>JOB_ROUTER_ENTRIES @=jre\n[\nName = "Sky";\nGridResource = "batch slurm";\n'
        'set_default_queue = "sky";\n]\n@jre\nJOB_ROUTER_ROUTE_NAMES = Sky\n',
        "default_queue = sky",
    ),
    in_route(
        "fractional-request", "EVALMACRO more maxMemory * 1.1\n>>default_maxMemory = $(more)", "int($(more))"
    ),
    in_route("fractional-request", "EVALSET More maxMemory * 1.1\n>>EVALSET maxMemory More", "int(More)"),
    in_route("fractional-request", "EVALSET maxMemory max({maxMemory * 1.1, 2000})", "int(max("),
    setting("implausible-walltime", "LIMIT = 57600\ndefault_maxWallTime = $(LIMIT)"),
    in_route(
        "used-before-set", "EVALSET maxMemory xcount * 2000\nSET xcount 8", "8\nEVALSET", job="Big = true"
    ),
    in_route("pasted-characters", "REQUIREMENTS Owner == &quot;cms&quot;", '== "cms"'),
    in_route("unset-variable", "SET Cost $(COST)"),
    in_route("unset-variable", "EVALSET Cost 2 * $(FACTOR)"),
    in_route("unset-variable", 'SET BatchQueue "$(SITE_QUEUE)"'),
    in_route("unset-variable", "default_queue = $(SITE_QUEUE)"),
    in_post("unset-variable", 'SET Pilot "$(Owner)"'),
    in_route("bare-word", "SET Walltime 60\n>>EVALSET default_CERequirements Walltime", 'ts "Walltime"'),
    in_post("bare-word", "SET Scratch 20\n>>SET CERequirements Scratch", 'ts "Scratch"'),
    in_route("condition-sees-original", "REQUIREMENTS Big\nEVALSET Big xcount > 4"),
    in_pre("used-before-set", "REQUIREMENTS Big\nEVALSET Big xcount > 4"),
    in_post("used-before-set", "EVALSET Big xcount > 4\n>>REQUIREMENTS Big\nSET Wide true"),
    in_route("used-before-set", "if defined big\nSET Wide true\nendif\nbig = 1"),
    in_route("used-before-set", "if $(big:false)\nSET Wide true\nendif\nEVALMACRO big xcount > 4"),
    in_route("dead-write", 'REQUIREMENTS xcount > 1\nRequirements Owner == "cms"'),
    Mistake("listed-undefined", site("NAME Wide").replace("S = Main", "S = >>Wide"), "NAMES = Main"),
    Mistake("misspelt-setting", MARK + site("NAME Main").replace("ROUTE_Main", "ROUTE"), "ROUTE_Main @="),
    in_route("type-mismatch", "REQUIREMENTS WantWholeNode =?= 1"),
    in_route("type-mismatch", 'REQUIREMENTS (xcount > 1) & (Owner == "a")', "1) && ("),
    in_route("type-mismatch", 'REQUIREMENTS (xcount ?: "1") > 4', "?: 1)"),
    in_route("type-mismatch", 'REQUIREMENTS "Owner" == "a"', "REQUIREMENTS Owner =="),
    in_route("type-mismatch", 'REQUIREMENTS Owner == {"a", "b"}'),
    in_route("type-mismatch", 'REQUIREMENTS strcmp(Owner, "a") && xcount > 1'),
    in_route("type-mismatch", 'SET PeriodicHold "NumJobStarts > 1"', "Hold NumJobStarts > 1\n"),
    in_route("type-mismatch", "SET BatchProject 1234", '"1234"'),
    in_route("type-mismatch", 'EVALSET AcctGroupUser "Owner"', "User Owner"),
    setting("type-mismatch", "SYSTEM_PERIODIC_HOLD = 86400"),
    in_route("bad-call", "EVALSET xcount max(xcount, 1)", "max({xcount, 1})"),
    in_route("bad-call", 'REQUIREMENTS regexp(Owner, "^cms")', '("^cms", Owner)'),
    in_route("bad-call", 'REQUIREMENTS stringListMember("a,b", Owner)', '(Owner, "a,b")'),
    in_route("bad-call", 'REQUIREMENTS stringListMember(Owner, {"a"})', " member(Owner"),
    in_route("bad-call", "EVALSET xcount ifThenElse(xcount > 8, 8)"),
    in_route("bad-call", 'EVALSET AccountingGroup join(Owner, ".", Cmd)', '(".", Owner'),
    in_route("bad-pattern", 'REQUIREMENTS regexp("^(cms", Owner)'),
    in_route("bad-pattern", 'REQUIREMENTS regexp("/^cms/", Owner)'),
    in_route("bad-pattern", 'REQUIREMENTS regexp("^cms*$", Owner)'),
    in_route("bad-pattern", 'REQUIREMENTS regexp("cms||atlas", Owner)'),
    in_route("bad-pattern", 'REQUIREMENTS Owner == "cms*"'),
    in_route("bad-pattern", r'EVALSET IsCms regexp("^cms\d+", Owner)', r"cms\\d+"),
    in_route("routers-differ", r'REQUIREMENTS regexp("^cms\d+\.x", Owner)', r"cms[0-9]+\.x"),
    setting("routers-differ", "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = MY.JobUniverse == 5", "= JobUniverse"),
    Mistake("unexpanded-macro", "VO = a\n" + site('>>REQUIREMENTS Owner == "$(VO)"'), '== "a"'),
    in_route("unexpanded-macro", 'site = a\n>>SET Label "x$site"', "x$(site)"),
    in_route("unexpanded-macro", 'SET BatchProject "{{ account }}"'),
    in_route("bad-value", 'default_pilot_job_env = "A=1;B=2"'),
    in_route("bad-value", 'SET BatchExtraSubmitArgs "#SBATCH --qos=a"'),
    in_route("bad-value", "default_queue = -p gpu"),
    in_route("bad-value", "MaxIdleJobs = 0"),
    in_route("bad-value", "DELETE /Request/"),
    in_route("bad-value", "COPY orig_Cmd Cmd"),
    setting("bad-value", "JOB_ROUTER_POLLING_PERIOD = 30s"),
    setting("bad-value", "DISABLE_PILOT_ADS = yes", "= true"),
    in_route("unknown-map", 'SET AcctGroup userMap("UidAGMap", Owner)', "EVALSET"),
    in_route("implausible-value", "REQUIREMENTS maxMemory / xcount > 4"),
    in_route("implausible-value", "default_maxWallTime = 48"),
    in_route("implausible-value", "EVALSET maxMemory 2 * xcount"),
    in_route("implausible-value", "SET PeriodicRemove JobStatus == 8"),
    in_route("implausible-value", "SET PeriodicRemove JobStatus == 5 && EnteredCurrentStatus > 3600"),
    in_post("implausible-value", "REQUIREMENTS JobUniverse == 5\nSET Site 1"),
    in_route("implausible-walltime", "REQUIREMENTS maxWallTime > 86400"),
    in_post("wrong-unit", "EVALSET BatchRuntime maxWallTime"),
    in_post("wrong-unit", "EVALSET BatchRuntime min({BatchRuntime, $(ROUTED_JOB_MAX_TIME)})"),
    setting("wrong-unit", "SYSTEM_PERIODIC_HOLD = ResidentSetSize > 2 * RequestMemory"),
    setting("wrong-unit", "SYSTEM_PERIODIC_HOLD = QDate - time() > 3600"),
    in_route("operator-precedence", "REQUIREMENTS 1 < xcount < 8"),
    in_route("operator-precedence", 'REQUIREMENTS Owner == "a" || Owner == "b" && xcount > 1'),
    in_route("operator-precedence", "EVALSET maxMemory maxMemory * (11 / 10)"),
    in_route("target-undefined", "REQUIREMENTS Memory > 4000", "maxMemory > 4000"),
    in_route("target-undefined", POOL + "SET Requirements Memory > TARGET.RequestMemory", "MY.RequestMemory"),
    in_route("near-miss-name", POOL + "SET Requirements TARGET.OpSysMajorVersion == 9"),
    in_route("near-miss-name", "default_partition = gpu"),
    in_route("near-miss-name", 'REQUIREMENTS x509UserProxyVO == "a"'),
    in_post("used-before-set", 'REQUIREMENTS RouteName == "Main"\nSET Site 1'),
    in_route("used-before-set", "EVALSET Source ClusterId"),
    in_post("dead-write", "SET maxMemory 4000"),
    in_post("dead-write", 'DEFAULT BatchQueue "grid"'),
    in_route("dead-write", "EVALSET BatchRuntime min({BatchRuntime, 86400})"),
    in_route("dead-write", "MaxJobsPerShare = 10"),
    in_route("wrong-destination", POOL + "default_queue = gpu"),
    in_route("wrong-destination", "SET Requirements TARGET.Healthy"),
    in_route("wrong-destination", 'SET Partition "gpu"'),
    in_route("no-destination", 'GridResource = "slurm"'),
    in_route("no-destination", 'GridResource = "condor ap.example.org"'),
    Mistake(
        "bare-word",
        "JOB_ROUTER_CREATE_IDTOKEN_NAMES = cms\nJOB_ROUTER_CREATE_IDTOKEN_cms @=end\n"
        'sub = "cms"\nkid = "POOL"\ndir = "/tokens"\nfilename = "cms"\n@end\n' + site(">>SendIDTokens = cms"),
        '= "cms"\nTarget',
    ),
    in_route("listed-undefined", 'SendIDTokens = "cms"'),
    setting("not-listed", "SYSTEM_PERIODIC_HOLD_Memory = MemoryUsage > RequestMemory"),
    setting("bad-policy", "SYSTEM_PERIODIC_HOLD = JobStatus == 5 && NumHolds > 3"),
    setting("bad-policy", "SYSTEM_PERIODIC_HOLD_REASON = too many starts", '"too many starts"'),
    setting("bad-policy", "LATE = (NumHolds > 3\nSYSTEM_PERIODIC_HOLD = $(LATE) || NumJobStarts > 9", "3)"),
    setting("misspelt-setting", "SYSTEM_PERIODIC_REMOV = NumHolds > 3", "REMOVE ="),
    in_route("compare-undefined", "REQUIREMENTS RequestGPUs == 0", "(RequestGPUs ?: 0)", job="xcount = 1"),
    in_route("bad-result", "EVALSET maxMemory Gigabytes", job="Gigabytes = 4"),
    in_route("bad-call", 'REQUIREMENTS regexp(Owner ?: "", "^cms")', '("^cms", Owner ?: "")'),
    in_route("bad-value", 'SET Qos "high"\n>>SET default_CERequirements "high"'),
    in_route("bad-result", "default_xcount = 64\n>>default_maxMemory = 240", job="Big = true"),
    in_route("compare-undefined", "REQUIREMENTS WantWholeNode =!= undefined", job="WantWholeNode = false"),
    in_route("implausible-value", "EVALSET maxWallTime max({maxWallTime ?: 2880, 2880})"),
    in_route("implausible-value", "CAP = 8000\n>>EVALSET maxMemory max({maxMemory, $(CAP)})"),
    in_route("bad-call", 'EVALSET Label strcat("m", maxMemory * 1.5)', "int(maxMemory * 1.5)"),
    in_route("bad-call", 'REQUIREMENTS stringListMember(Owner, "a;b")'),
    in_route("bad-pattern", 'REQUIREMENTS regexp("^cms|atlas$", Owner)'),
    in_route("bad-value", 'SET BatchExtraSubmitArgs "-qos=high"'),
    in_route("bad-value", 'SET BatchExtraSubmitArgs "--nice --constrant=el9"'),
    in_route("bad-value", 'GridResource = "batch pbs"\n>>SET BatchExtraSubmitArgs "--qos=high"'),
    in_route("bad-value", 'default_pilot_job_env = strcat("A=", Owner, "B=2")'),
    in_route("bad-value", 'EVALSET TransferInput strcat(TransferInput, "/etc/token")'),
    in_route(
        "bad-condition", "if defined MY.xcount\nSET A 1\n>>else if defined MY.queue\nSET A 2\nendif", "elif"
    ),
    in_route("bad-condition", "if defined xcount\nSET A 1\nendif", "MY.xcount"),
    in_route("dead-write", "if defined MY.xcount\n>>MaxJobs = 10\nendif"),
    in_route("dead-write", "if defined MY.xcount\n>>REQUIREMENTS xcount > 1\nendif"),
    in_route("implausible-value", 'REQUIREMENTS toLower(Owner) =?= "CMS"'),
    in_route("implausible-value", 'REQUIREMENTS substr(Owner, 0, 3) == "atlas"'),
    in_route("implausible-value", POOL + 'SET Requirements TARGET.Arch =?= "x86_64"'),
    in_route("implausible-value", "MaxJobs = 10\n>>MaxIdleJobs = 1000"),
    in_route("implausible-value", "EVALSET RequestDisk RequestCpus * 20 * 1024"),
    in_route("implausible-value", "EVALSET maxWallTime maxWallTime < 4320 ? 4320 : maxWallTime"),
    in_pre("implausible-value", "REQUIREMENTS maxWallTime < 4320\nSET maxWallTime 4320"),
    in_route("copied-value", 'REQUIREMENTS Owner == "a" || Owner == "a"'),
    in_route("no-destination", 'GridResource = "condor cm.example.org:9618 ap.example.org"'),
    in_route("bad-policy", "SET PeriodicRemove JobStatus == 2 && time() - QDate > BatchRuntime"),
    in_route("bad-policy", "SET PeriodicHold MemoryUsage < RequestMemory"),
    setting("bad-policy", "SYSTEM_PERIODIC_RELEASE = HoldReasonCode == 13 && NumHolds > 3"),
    setting("bad-policy", "SYSTEM_PERIODIC_REMOVE = $(SYSTEM_PERIODIC_REMOVE) && JobStatus == 5", ") || Job"),
    in_route("wrong-unit", "SET PeriodicHold ResidentSetSize > 2 * JobMemory"),
    in_route("self-reference", "SET RoutedAt time()", "EVALSET RoutedAt"),
    in_route("bad-result", "SET maxMemory 4000", job="maxMemory = 16000"),
    in_route(
        "bad-result", 'SET AcctGroup "a"\n>>EVALSET AccountingGroup strcat(AcctGroup, Owner)', job="A = 1"
    ),
    head("bad-result", "EditJobInPlace = true\nTargetUniverse = 5", job="A = 1"),
    Mistake(
        "compare-undefined",
        PLAIN + transform(">>REQUIREMENTS WantWholeNode != true\nSET A 1", "PRE"),
        "?: false",
        "A = 1",
    ),
    Mistake(
        "used-before-set",
        PLAIN + "JOB_ROUTER_TRANSFORM_Disk = >>EVALSET RequestDisk RequestCpus * 20000000\n"
        "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = Disk $(JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES)\n",
    ),
    setting(
        "map-line-skipped", "JOB_ROUTER_CLASSAD_USER_MAP_NAMES = G\n>>CLASSAD_USER_MAPDATA_G = groups.map"
    ),
    *(
        Mistake(
            "unknown-map",
            site(f'>>EVALSET AcctGroup userMap("G", Owner{default})')
            + f"JOB_ROUTER_CLASSAD_USER_MAP_NAMES = G\nCLASSAD_USER_MAPDATA_G = {line}\n",
        )
        for line, default in (("* ^cms.* cms", ""), ("GSI cms001 cms", ""), ("* cms001 cms", ', "other"'))
    ),
    Mistake(
        "bare-word",
        ">>X86 = TARGET.Arch == X86_64\n" + site("TargetUniverse = 5\nSET Requirements $(X86)"),
        '"X86_64"',
    ),
    in_route(
        "operator-precedence", POOL + "SET Requirements Ok && OpSysMajorVer == 9 || OpSysMajorVer == 10"
    ),
    in_route("bad-result", 'default_pilot_job_env = strcat("N=", xcount)', job="A = 1"),
    setting("near-miss-name", "SPARE_ENABLED = true\n>>if $(ENABLE_SPARE)\nMaxJobs = 5\nendif"),
    setting("used-before-set", "if $(DRAIN)\nMaxJobs = 0\nendif\nDRAIN = true"),
    Mistake(
        "copied-value",
        site('TargetUniverse = 5\n>>SET Requirements TARGET.Arch == "X86_64"').replace("Main", "ARM"),
    ),
    Mistake(
        "unused-route",
        site("TargetUniverse = 5", "").replace("Main", "Overflow").replace("S = O", "S = >>O")
        + "MaxJobs = 9\n"
        "JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE = 9\n",
        job="A = 1",
    ),
    in_route("bad-value", 'SET SlurmConstraint "a100"\n>>SET default_CERequirements "SlurmFeature"'),
    in_route("bad-value", 'default_pilot_job_env = "TMP=/tmp,http_proxy=squid"'),
    in_route("bad-call", 'EVALSET AcctGroup userMap("UidAGMap", "Owner")', ", Owner)"),
    Mistake("bare-word", site('REQUIREMENTS Big\nSET Qos "high"', ">>SET Qos preempt"), '"preempt"'),
    Mistake(
        "no-destination",
        ">>LAB = batch sbatch\n"
        + site('REQUIREMENTS Big\nGridResource = "$(LAB)"', 'GridResource = "$(LAB)"'),
    ),
    Mistake(
        "bad-value",
        ">>PER_CORE = 4GB\n" + site("EVALMACRO n xcount ?: 1\ndefault_maxMemory = $(n) * $(PER_CORE)"),
        "= 4096",
    ),
    in_post("implausible-value", "EVALSET BatchRuntime max({BatchRuntime, 60 * $(limit_minutes:60)})"),
    in_route("bad-value", "default_queue = RequestGPUs > 0 ? gpu : cpu"),
    in_route("bad-pattern", 'EVALSET Vo regexps("^([a-z]+)", Owner, "$1")', r'"\\1"'),
    in_route("bare-word", 'EVALMACRO part "gpu"\n>>EVALSET BatchQueue $(part)', '"$(part)"'),
    in_route("bare-word", 'EVALSET Login strcat(Owner, "@", UID_DOMAIN)', "$(UID_DOMAIN)"),
    in_route("type-mismatch", "JobShouldBeSandboxed = yes", "= true"),
    in_route("reversed-test", "EVALSET maxMemory isUndefined(maxMemory) ? maxMemory : 2000"),
    in_route("reversed-test", POOL + "SET Requirements TARGET.Cpus <= RequestCpus"),
    in_route("bad-condition", "EVALMACRO big (xcount ?: 1) > 4\n>>if defined big\nSET A 1\nendif"),
    in_route("no-destination", 'GridResource = "batch slurm login.example.org pilot"'),
    in_route("bad-policy", "SET OnExitRemove false"),
    in_route("bad-policy", "JobFailureTest = ExitCode == 0"),
    setting("bad-policy", "SYSTEM_PERIODIC_HOLD = JobStatus == 2 && ResidentSetSize > 16000"),
    in_route("unset-variable", 'SET AccountingGroup "group_cms.$(Owner)"'),
    in_route("dead-write", 'SET Env "A=1"'),
    in_route("dead-write", 'default_queue = a\nSET BatchQueue "b"'),
    setting("defined-twice", "JOB_ROUTER_TRANSFORM_Memory = SET Label 1"),
    setting("stock-list-replaced", "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = Base Cleanup"),
    setting(
        "token-renamed",
        "JOB_TRANSFORM_NAMES = A\n>>JOB_TRANSFORM_A = EVALSET B orig_AuthTokenIssuer",
        "B Auth",
    ),
    setting(
        "operator-precedence",
        "SYSTEM_PERIODIC_RELEASE = A && NumHolds < 3 || time() - EnteredCurrentStatus > 60",
    ),
    in_route("used-before-set", "SET JobPrio 10\n>>COPY JobPrio orig_JobPrio", "orig_JobPrio\nSET JobPrio"),
    in_route("bad-call", 'EVALSET Label join(Cmd, Owner, ".")'),
    Mistake("bad-result", PLAIN + transform(">>SET maxWallTime 1440", "PRE"), "DEFAULT", "maxWallTime = 60"),
    Mistake(
        "implausible-value",
        site(
            'REQUIREMENTS Big\nTargetUniverse = 5\n>>place = TARGET.Arch == "arm"',
            "TargetUniverse = 5\nplace = true",
        )
        + transform("SET Requirements $(place)", "POST"),
    ),
    Mistake("dead-write", site(">>label = gpu") + transform('label = cpu\nSET Label "$(label)"', "PRE")),
    in_route("target-undefined", POOL + "SET Requirements MY.NODE_IS_HEALTHY", "TARGET.NODE"),
    Mistake(
        "implausible-value",
        site("REQUIREMENTS xcount > 1", 'REQUIREMENTS Owner != "a"')
        + ">>JOB_ROUTER_ROUND_ROBIN_SELECTION = true\n",
        job="xcount = 8",
    ),
    in_post("wrong-unit", "CAP_MINUTES = 720\n>>EVALSET BatchRuntime min({BatchRuntime, $(CAP_MINUTES)})"),
    in_route("bare-word", "SET remote_GPUModel a100", '"a100"'),
    in_route("bad-result", "EVALMACRO cores xcount\ndefault_maxMemory = $(cores) * 2000", job="A = 1"),
    in_route("reversed-test", "EVALMACRO is_long (maxWallTime ?: 0) < 1440\nif $(is_long)\nSET A 1\nendif"),
    Mistake(
        "dead-write",
        site("REQUIREMENTS Big\n" + POOL + "SET Requirements TARGET.Fast", "TargetUniverse = 5")
        + transform("SET Requirements ($(MY.Requirements)) && TARGET.Healthy", "PRE"),
    ),
    in_route("bare-word", "SET AcctGroup group_$(MY.Owner)", '"group_$(MY.Owner)"'),
    in_route("unset-variable", 'EVALSET Vo Owner\nEVALSET B Vo\n>>SET AcctGroup "group_$(Vo)"'),
    in_route("pasted-expression", "hours = 24 + 24\ndefault_maxWallTime = $(hours) * 60", "(24 + 24)"),
    in_route("fractional-request", 'SET Gb 1.5\nSET default_CERequirements "Gb"', "int(1.5)"),
    setting("bad-condition", "BUSY = false\n>>if defined BUSY\nMaxJobs = 5\nendif"),
    Mistake(
        "wrong-destination",
        site("REQUIREMENTS Big", "TargetUniverse = 5")
        + transform('>>REQUIREMENTS JobUniverse == 5\nSET BatchProject "a"', "POST"),
    ),
    in_route("routers-differ", r'REQUIREMENTS !regexp("^cms\.", Owner)', '"^cms[.]"'),
    in_route("routers-differ", r'REQUIREMENTS Owner == "a\.b"'),
    in_route("bad-value", "SET BatchExtraSubmitArgs --qos=x", '"--qos=x"'),
    in_route("implausible-value", 'REQUIREMENTS AuthTokenIssuer == "tokens.example.org"'),
    setting(
        "job-refused", "SUBMIT_REQUIREMENT_NAMES = A\n>>SUBMIT_REQUIREMENT_A = xcount <= 64", "(xcount ?: 0)"
    ),
]
