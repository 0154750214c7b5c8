"""Configurations with nothing wrong in them, many of them close to a mistake."""

from tests.lint.sites import site, transform

_BODIES = r"""
EVALSET BatchQueue partition
EVALSET BatchProject VO
SET AcctGroup WantedGroup
EVALSET GPUModel PreferredAccelerator
default_maxMemory = PilotMemory
SET RouteName "Main"
--
REQUIREMENTS stringListMember("gpu", features) && stringListMember(Owner, AllowedPeople)
SET BatchProject Charge_To
default_xcount = Cores
EVALSET Asked strcat("queue ", queue)
SET queue "grid"
--
SET Walltime 600
SET default_CERequirements Walltime
--
if defined SITE_QUEUE
  SET BatchQueue "$(SITE_QUEUE)"
endif
SET Cost $(COST:1)
SET Price "$(DOLLAR)"
SET OnLinux $(IsLinux)
SET Label "pilot$(SUFFIX)"
--
if ! defined share
  share = 1
endif
SET Share $(share)
--
REQUIREMENTS Counted =!= true && Seen is undefined
EVALSET Seen xcount > 0
DEFAULT Counted true
--
UNIVERSE VANILLA
--
NAME Main
GridResource = "batch slurm"
MaxJobs = 100
MaxIdleJobs = -1
FailureRateThreshold = 0.1
JobFailureTest = JobStatus == 4 && ExitCode =!= 0
--
GridResource = "condor submit.example.org cm.example.org"
SET remote_JobUniverse 5
SET RequestGPUs TARGET.TotalGPUs
--
GridResource = batch pbs
EditJobInPlace = false
--
EditJobInPlace = true
UNIVERSE grid
REQUIREMENTS Edited =!= true
SET Edited true
--
REQUIREMENTS regexp("\/cms\/Role\=pilot", x509UserProxyFirstFQAN)
--
REQUIREMENTS (AuthTokenIssuer ?: "") == "https://example.org" && xcount isnt undefined
EVALSET Pilot orig_AuthTokenSubject ?: AuthTokenSubject ?: x509UserProxySubject
--
REQUIREMENTS WantGPU =?= true || RequestTPUs > 0 || Owner2 == "b" || DESIRED_Sites =!= undefined
--
REQUIREMENTS isUndefined(xcount) ? false : xcount > 4
--
REQUIREMENTS (RequestGPUs ?: 0) && (Big ? 1 : 0) && (WantBig ? : xcount > 4)
--
REQUIREMENTS 'Owner' == "astro" && queue == DesiredQueue
--
REQUIREMENTS vo == "cms"
SET BatchProject vo
--
REQUIREMENTS WantRouting
SET WantRouting false
--
default_queue = osg_queue
default_xcount = 8
default_maxMemory = 2000 * 8
default_maxWallTime = 60 * 24 * 7
default_pilot_job_env = strcat("A=1", \
                               " B=", toLower(Owner))
--
default_pilot_job_env = "PROXY=http://proxy.example.org:3128/#x; B=$(MY.Owner)"
--
EVALMACRO default_queue ifThenElse(RequestGPUs > 0 ?: false, "gpu", "cpu")
EVALMACRO default_maxMemory 2000 * (xcount ?: 1)
--
default_queue = cpu
if defined MY.RequestGPUs
  default_queue = gpu
endif
--
if defined MY.xcount
  SET BatchQueue "wide"
elif ! defined MY.maxMemory
  SET BatchQueue "small"
else
  SET BatchQueue "normal"
endif
--
SET Walltime = 3600
SET batch_partition "x"
SET request_nodes 2
SET default_CERequirements = "Walltime,request_nodes"
--
EVALSET maxMemory int(maxMemory * 1.1)
EVALSET maxWallTime min({maxWallTime ?: 1440, 2880})
EVALSET xcount RequestCpus
--
EVALSET RequestMemory RequestMemory * 2
EVALSET maxMemory RequestMemory
--
EVALSET BatchRuntime min({BatchRuntime, 86400})
DELETE maxWallTime
--
SET RequestCpus 8
SET xcount 8
--
TargetUniverse = 5
SET RequestCpus 8
EVALSET maxMemory maxMemory * 1.1
SET Requirements ($(MY.Requirements)) && TARGET.OpSysAndVer == "EL9" && Memory >= RequestMemory && HasDocker
SET Rank TARGET.Mips + Memory
SET Priority 5
SET JobPrio 10
SET Log_Level "debug"
SET NumberOfSlots "$$([TotalCpus])"
--
TargetUniverse = 5
COPY Requirements orig_Requirements
SET Requirements orig_Requirements && TARGET.Healthy
--
SET PeriodicHold (NumJobStarts >= 1 && JobStatus == 1) || NumJobStarts > 1
SET PeriodicRemove JobStatus == 5 && time() - EnteredCurrentStatus > 3600
EVALSET PeriodicHoldReason strcat("restarted; ask ", Owner)
EVALSET OnExitRemove true
SET PeriodicRelease HoldReasonCode == 6 && regexp("VMGAHP", HoldReason)
--
EVALSET OldTier Tier
SET Tier 2
EVALSET Cost RequestCpus * 2
SET RequestGPUs 0
--
EVALSET Label strcat(AcctGroup ?: "none", ".", Owner)
SET AcctGroup "astro"
--
SET AccountingGroup strcat(AcctGroup, ".", AcctGroupUser)
SET AcctGroup "astro"
EVALSET AcctGroupUser Owner
--
SET scratch 4
EVALSET Doubled scratch * 2
DELETE scratch
--
SET Stage 1
SET Next Stage + 1
EVALSET Seen Next
SET Stage 2
--
base = /scratch
folder = $(base)/$(MY.Owner)
flags = -a
flags = $(flags) -b
SET Args "$(flags) $(folder)"
unused = 1
--
test = TARGET.Ok
more = && TARGET.Fast
TargetUniverse = 5
SET Requirements $(test) $(more)
--
EVALMACRO vo toLower(x509UserProxyVOName ?: "none")
queue_cms = long
queue_none = short
SET BatchQueue "$(queue_$(vo))"
--
cores = 4
EVALSET xcount $INT(cores)
SET Site "$ENV(HOME) $SUBSTR(cores, 0, 1)"
--
COPY /^Request(.*)$/ Asked\1
EVALSET Total AskedCpus * 2
RENAME Tier SiteTier
EVALSET Level SiteTier
--
DEFAULT RequestGPUs 1
DEFAULT BatchQueue "gpu"
DEFAULT maxWallTime 43200
SET remote_queue "gpu"
SET BatchExtraSubmitArgs "--qos=high # really"
SET Version "7.5"
SET IsNew Version >= "7"
--
if false
  this is switched off
  REQUIREMENTS = xcount > 1
  SET batch_queue gpu;
elif version >= 99.0
  FUTURE statement
elif true
  SET Site 1
else
  SET (
endif
--
REQUIREMENTS RoutedJob =!= true && project == "sky"
project = sky
SET BatchProject "$(project)"
EVALSET SiteName SiteNames[0]
EVALSET AskedGroup AcctGroup
SET AcctGroup "astro"
--
REQUIREMENTS Release >= "7" && (RequestGPUs =!= undefined ? RequestGPUs : 0)
SET NodeNumber 8
SET xcount 8
--
REQUIREMENTS WantWholeNode =?= true || WantWholeNode =?= "true" || (isString(xcount) && size(xcount) > 0)
EVALSET maxWallTime (BatchRuntime ?: 3600) / 60
EVALSET maxMemory (xcount ?: 1) * 2000
SET PeriodicHold ResidentSetSize > 2 * 1024 * RequestMemory || RemoteUserCpu < RemoteWallClockTime * 0.01
default_pilot_job_env = "TMP=$TMPDIR OPTS='-a -b' LIST=a,b"
--
REQUIREMENTS (Owner == "a" || Owner == "b") && xcount > 1 || regexp("^astro[0-9]*$", Owner, "i")
SET PeriodicRemove JobStatus == 2 && time() > JobCurrentStartDate + 60 * maxWallTime
--
if version >= 9.0
  EVALSET Site [ name = "a"; tier = 2 ].name
endif
"""
CORRECT = [
    *(site(body) for body in _BODIES.split("\n--\n")),
    site("REQUIREMENTS xcount > 8", "REQUIREMENTS xcount >= 8", "REQUIREMENTS xcount > 1", ""),
    site('REQUIREMENTS Owner =?= "a"', 'REQUIREMENTS Owner == "a"', 'REQUIREMENTS Owner != "a"'),
    site('REQUIREMENTS regexp("^cms$", Owner)', 'REQUIREMENTS Owner == "cms"', ""),
    site("REQUIREMENTS A && B", "REQUIREMENTS A", "REQUIREMENTS A || B"),
    site("REQUIREMENTS random(2) == 0", "REQUIREMENTS random(2) == 0", ""),
    site("REQUIREMENTS xcount > 1", "REQUIREMENTS (xcount ?: 2) > 1"),
    site("MaxJobs = 100", ""),
    site("", "").replace(" Route2\n", "\nif false\nJOB_ROUTER_ROUTE_NAMES = Route2\nendif\n"),
    site("MaxJobs = 0", "REQUIREMENTS Big"),
    site("", "") + "JOB_ROUTER_ROUND_ROBIN_SELECTION = true\n",
    site('SET BatchQueue "gpu"') + transform('SET BatchQueue "cpu"\ndefault_maxMemory = 4000', "PRE"),
    site("REQUIREMENTS RequestGPUs > 0", "") + transform("DEFAULT RequestGPUs 0", "PRE"),
    site("REQUIREMENTS Tier > 1") + transform("EVALSET Tier Tier ?: 1", "PRE"),
    site("") + transform("EVALSET RequestMemory int(RequestMemory * 1.1)\nSET BatchRuntime 60", "POST"),
    site("share = 2") + transform("EVALSET RequestMemory RequestMemory / $(share:1)", "POST"),
    site('SET batch_queue "gpu"') + transform("COPY batch_queue BatchQueue", "POST"),
    site("SET default_xcount 4") + transform("EVALSET remote_NodeNumber default_xcount", "POST"),
    site("SET RequestMemory 4000") + "JOB_ROUTER_TRANSFORM_Memory = SET JobMemory RequestMemory\n",
    site("UNIVERSE grid") + transform('SET GridResource "batch slurm $(MY.Owner)@login"', "PRE"),
    site("REQUIREMENTS Big", "TargetUniverse = 5")
    + transform("REQUIREMENTS JobUniverse == 5\nSET RequestMemory TARGET.Memory", "POST"),
    site('REQUIREMENTS Owners == "a"') + 'SUBMIT_ATTRS = Owners\nOwners = "a"\n',
    site("EVALSET BatchProject Owners") + 'JOB_TRANSFORM_NAMES = A\nJOB_TRANSFORM_A = SET Owners "a"\n',
    site('SET Owners "a"') + 'SYSTEM_PERIODIC_HOLD = Owners == "b"\n',
    site("SET RequestMemory 4000")
    + "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = WholeNode Cpus Gpus Queue BatchRuntime CERequirements\n",
    site('SET BatchQueue "$(SITE_QUEUE)"\nEVALSET Cost $(COST)')
    + "SITE_QUEUE = gpu\nCOST = 2 * RequestCpus\n",
    "JOB_ROUTER_ROUTE_Base @=end\nTargetUniverse = 5\n@end\n"
    "JOB_ROUTER_ROUTE_Pool @=end\n$(JOB_ROUTER_ROUTE_Pool)\nTargetUniverse = 5\n@end\n"
    "JOB_ROUTER_ROUTE_Pool @=end\n$(JOB_ROUTER_ROUTE_Pool)\nMaxJobs = 5\n@end\n"
    "SPARE = $(JOB_ROUTER_ROUTE_Base)\nJOB_ROUTER_ROUTE_NAMES = pool\n",
    'JOB_ROUTER_ROUTE_PBS_Cluster @=jrt\n  TargetUniverse = 9\n  GridResource = "batch pbs"\n@jrt\n'
    + site(""),
    "JOB_ROUTER_ROUTE_Condor_Pool = TargetUniverse = 5\n"
    "JOB_ROUTER_ROUTE_Condor_Pool = UNIVERSE vanilla\nJOB_ROUTER_ROUTE_NAMES = Condor_Pool\n",
    site("")
    + """
JOB_ROUTER_DEBUG = D_ALWAYS:2
MAX_JOB_ROUTER_LOG = 10 MB
JOB_ROUTER.JOB_ROUTER_POLLING_PERIOD = 5
JOB_ROUTER_SCHEDD2_SPOOL = /var/lib/condor/spool
SEC_TOKEN_DIRECTORY = /etc/condor-ce/tokens.d
JOB_ROUTER_CREATE_IDTOKEN_NAMES = osg
JOB_ROUTER_CREATE_IDTOKEN_osg @=end
  sub = "osg@example.org"
  kid = "POOL"
  dir = "/etc/condor-ce/gtokens"
  filename = "osg.idtoken"
@end
JOB_TRANSFORM_NAMES = Local
JOB_TRANSFORM_Local = SET Site 1
CONDORCE_MAX_JOBS = 500
CONDORCE_PILOT_JOB_ENV = "A=1 B=2"
ROUTED_JOB_MAX_TIME = 2880
USE_CE_HOME_DIR = True
default_maxMemory = 4000
JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = UidAcctGroup $(JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES)
""",
]
