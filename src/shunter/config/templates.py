"""The templates that `use` knows: named groups of settings, some with arguments."""

from collections.abc import Callable, Iterator

from shunter.classad.strings import C_SPACE
from shunter.config.conditions import condition_holds
from shunter.config.errors import ConfigError
from shunter.config.macros import MacroScope

Settings = Iterator[tuple[str, str]]


class Use:
    """One template's arguments, numbered from 1, and the configuration so far."""

    def __init__(self, template: str, arguments: str, scope: MacroScope) -> None:
        self.template = template
        self.scope = scope
        self._arguments = [argument for argument in arguments.split(",") if argument.strip(C_SPACE)]

    def optional(self, number: int, default: str = "") -> str:
        return "".join(self._arguments[number - 1 : number]).strip(C_SPACE) or default

    def onwards(self, number: int, default: str = "") -> str:
        return ",".join(self._arguments[number - 1 :]).strip(C_SPACE) or default

    def required(self, *meanings: str) -> list[str]:
        if len(self._arguments) < len(meanings):
            raise ConfigError(
                f"`use {self.template}` needs the arguments ({', '.join(meanings)})", rule="template"
            )
        return [self.optional(number + 1) for number in range(len(meanings))]

    def then(self, template: str, arguments: str = "") -> Settings:
        """The settings of another template."""
        return TEMPLATES[template](Use(self.template, arguments, self.scope))


Template = Callable[[Use], Settings]


def _extend(name: str, items: str, separator: str = " ") -> tuple[str, str]:
    return name, f"$({name}){separator}{items}"


def _fixed(*others: str, **settings: str) -> Template:
    """A template without arguments: other templates, then settings."""

    def template(use: Use) -> Settings:
        for other in others:
            yield from use.then(other)
        yield from settings.items()

    return template


def _recommended(model: str, pool_user: str, *optional: str) -> Template:
    def template(use: Use) -> Settings:
        daemon = f"{use.optional(1, 'condor')}@*"
        yield "SECURITY_MODEL", model
        yield from use.then("SECURITY:Strong")
        for feature in optional:
            yield f"SEC_{feature}", "OPTIONAL"
        yield "ALLOW_READ", "*"
        yield "ALLOW_WRITE", "*"
        yield "ALLOW_DAEMON", f"{daemon}  {pool_user}"
        yield "ALLOW_NEGOTIATOR", f"{daemon} {pool_user}"
        yield "ALLOW_ADMINISTRATOR", f"{daemon} {pool_user} {use.optional(2, 'root@*')} {use.onwards(3)}"

    return template


def _user_based(use: Use) -> Settings:
    is_admin = use.scope.lookup("CondorIsAdmin") == "true"
    yield "authuser", "condor" if is_admin else "$(USERNAME)"
    yield from use.then("SECURITY:Recommended", "$(authuser)")
    if not is_admin:
        yield "ALLOW_WRITE", "$(authuser)@$(UID_DOMAIN)"


def _host_based(use: Use) -> Settings:
    yield "LEGACY_ALLOW_SEMANTICS", "TRUE"
    yield "ALLOW_READ", "*"
    for level in ("WRITE", "DAEMON"):
        yield f"ALLOW_{level}", "$(FULL_HOSTNAME) $(IPV4_ADDRESS) $(IPV6_ADDRESS)"
    for level in ("ADMINISTRATOR", "NEGOTIATOR"):
        yield f"ALLOW_{level}", "$(CONDOR_HOST)"
    yield "ALLOW_NEGOTIATOR_SCHEDD", "$(ALLOW_NEGOTIATOR) $(FLOCK_NEGOTIATOR_HOSTS)"
    for level in ("READ", "WRITE"):
        for daemon in ("COLLECTOR", "STARTD"):
            yield f"ALLOW_{level}_{daemon}", f"$(ALLOW_{level}) $(FLOCK_FROM)"


def _user_map(use: Use) -> Settings:
    name, file = use.required("map name", "map file")
    yield f"CLASSAD_USER_MAPFILE_{name}", file
    yield _extend("SCHEDD_CLASSAD_USER_MAP_NAMES", name)


def _submit_requirement(name: str, condition: str, *reason: str) -> Settings:
    yield _extend("SUBMIT_REQUIREMENT_NAMES", name)
    yield f"SUBMIT_REQUIREMENT_{name}", condition
    yield f"SUBMIT_REQUIREMENT_{name}_REASON", f"strcat({', '.join(reason)})"


def _attribute_from_map(use: Use) -> Settings:
    target, source, name = use.required("attribute to set", "attribute to look up", "map name")
    if file := use.optional(4):
        yield from use.then("FEATURE:ScheddUserMapFile", f"{name},{file}")
    yield _extend("JOB_TRANSFORM_NAMES", f"Set{target}")
    yield f"JOB_TRANSFORM_Set{target}", f'[ eval_set_{target}=usermap("{name}",{source},{target}); ]'
    yield from _submit_requirement(
        f"Require{target}",
        f"{target} isnt undefined",
        f'"the map {name} gives no {target} for "',
        f'{source}?:""',
    )


def _accounting_group(use: Use) -> Settings:
    name = "AssignAccountingGroup"
    yield from use.then("FEATURE:ScheddUserMapFile", f"{name},{use.required('map file')[0]}")
    yield _extend("JOB_TRANSFORM_NAMES", name)
    statements = (
        "COPY Owner AcctGroupUser",
        "COPY AcctGroup RequestedAcctGroup",
        f'EVALSET AcctGroup userMap("{name}", AcctGroupUser, AcctGroup)',
        'EVALSET AccountingGroup join(".", AcctGroup, AcctGroupUser)',
    )
    yield f"JOB_TRANSFORM_{name}", "\n".join(statements)
    yield _extend("IMMUTABLE_JOB_ATTRS", "AcctGroup AcctGroupUser AccountingGroup")
    if condition_holds(use.optional(2, "true"), use.scope):
        granted = "RequestedAcctGroup is undefined || RequestedAcctGroup == AcctGroup"
        yield from _submit_requirement(
            "CheckRequestedGroup", granted, "Owner", '" is not in "', "RequestedAcctGroup"
        )
    mapped = "AcctGroup isnt undefined && AccountingGroup isnt undefined"
    yield from _submit_requirement(name, mapped, "Owner", '" has no accounting group"')


def _cron(mode: str, *parameters: str, **settings: str) -> Template:
    def template(use: Use) -> Settings:
        cron, tag, *values = use.required("STARTD_CRON or SCHEDD_CRON", "tag", *map(str.lower, parameters))
        yield _extend(f"{cron}_JOBLIST", tag)
        for name, value in {"MODE": mode, **dict(zip(parameters, values, strict=True)), **settings}.items():
            yield f"{cron}_{tag}_{name}", value
        if arguments := use.optional(len(parameters) + 3):
            yield f"{cron}_{tag}_ARGS", arguments

    return template


def _daemon_cron(daemon: str, kind: str) -> Template:
    return lambda use: use.then(f"FEATURE:{kind}CronHook", f"{daemon.upper()}_CRON,{use.onwards(1)}")


def _monitor(use: Use) -> Settings:
    resource, *values = use.required("resource", "mode", "period", "executable", "metrics")
    yield _extend("STARTD_CRON_JOBLIST", f"{resource}_MONITOR")
    for name, value in zip(
        ("MODE", "PERIOD", "EXECUTABLE", "METRICS"), [*values[:3], use.onwards(5)], strict=True
    ):
        yield f"STARTD_CRON_{resource}_MONITOR_{name}", value


def _gpus_monitor(use: Use) -> Settings:
    yield from use.then(
        "FEATURE:Monitor", "GPUs, WaitForExit, 300, $(GPU_MONITOR), SUM:GPUs, PEAK:GPUsMemory"
    )
    yield "STARTD_CRON_GPUs_MONITOR_CONDITION", 'TotalGPUs > 0 && OpSys =!= "WINDOWS"'
    yield _extend("STARTD_JOB_ATTRS", "GPUsUsage GPUsMemoryUsage")


def _gpus(use: Use) -> Settings:
    discovery = f"$(LIBEXEC)/condor_gpu_discovery {use.optional(1)} -properties $(GPU_DISCOVERY_EXTRA)"
    yield "MACHINE_RESOURCE_INVENTORY_GPUs", discovery
    yield "ENVIRONMENT_FOR_AssignedGPUs", "GPU_DEVICE_ORDINAL=/(CUDA|OCL)//  CUDA_VISIBLE_DEVICES=/CUDA//"
    yield "ENVIRONMENT_VALUE_FOR_UnAssignedGPUs", "10000"
    yield from _gpus_monitor(use)


def _slots(kind: str, count: str, partitionable: str, resources: str) -> Settings:
    yield f"SLOT_TYPE_{kind}", resources
    yield f"SLOT_TYPE_{kind}_PARTITIONABLE", partitionable
    yield f"NUM_SLOTS_TYPE_{kind}", count


def _runtime_config(use: Use) -> Settings:
    yield "ENABLE_RUNTIME_CONFIG", "True"
    yield "ALLOW_CONFIG", "$(ALLOW_ADMINISTRATOR)"
    if settable := use.onwards(1):
        yield _extend("SETTABLE_ATTRS_CONFIG", settable)


def _remote_config(use: Use) -> Settings:
    yield "ENABLE_PERSISTENT_CONFIG", "True"
    yield "PERSISTENT_CONFIG_DIR", "$(SPOOL)"
    yield from _runtime_config(use)


def _combine(use: Use, name: str, condition: str, operator: str) -> tuple[str, str]:
    return name, f"{condition} {operator} $({name})" if use.scope.is_defined(name) else condition


def _preempt_if(use: Use) -> Settings:
    trigger = f"$({use.required('name of the condition')[0]})"
    yield _combine(use, "PREEMPT", trigger, "||")
    yield _combine(use, "WANT_SUSPEND", f"{trigger} =!= true", "&&")
    yield "MAXJOBRETIREMENTTIME", f"ifthenelse({trigger},-1,$(MAXJOBRETIREMENTTIME:0))"


def _hold_if(use: Use) -> Settings:
    name, subcode, _ = use.required("name of the condition", "subcode", "reason")
    yield from _preempt_if(use)
    yield _combine(use, "WANT_HOLD", f"(JobUniverse != 1 && $({name}))", "||")
    for setting, value in (("WANT_HOLD_SUBCODE", f"{subcode} "), ("WANT_HOLD_REASON", f'"{use.onwards(3)}"')):
        yield setting, f"ifThenElse($({name}), {value}, $({setting}:UNDEFINED))"


def _exceeded(resource: str, condition: str, hold_subcode: int = 0) -> Template:
    def template(use: Use) -> Settings:
        name = trigger = f"{resource}_EXCEEDED"
        if resource == "CPU":
            yield from use.then("POLICY:Startd_Publish_CpusUsage")
        elif resource == "RUNTIME":
            yield "MAX_JOB_RUNTIME", use.optional(1, "24*3600")
            name = "RUNTIME_EXCEEDS"
            trigger = f"{'HOLD' if hold_subcode else 'PREEMPT'}_{name}"
        yield trigger, condition
        if hold_subcode:
            yield f"HOLD_REASON_{name}", f"the job went over its {resource.lower()} limit"
            arguments = f"{trigger}, $(HOLD_SUBCODE_{name}:{hold_subcode}), $(HOLD_REASON_{name})"
            yield from use.then("POLICY:Want_Hold_If", arguments)
        else:
            yield from use.then("POLICY:Preempt_If", trigger)

    return template


def _limit_runtimes(use: Use) -> Settings:
    yield "MAX_JOB_RUNTIME", use.optional(1, "24*3600")
    yield "PREEMPT", '(Activity == "Busy") && ((time() - EnteredCurrentActivity) > $(MAX_JOB_RUNTIME))'
    yield "MaxJobRetirementTime", "$(MAX_JOB_RUNTIME)+120"


_ROLES = {"CentralManager": "COLLECTOR NEGOTIATOR", "Execute": "STARTD", "Submit": "SCHEDD"}
# The end of a template's name: the resource, the test and the hold subcode.
_LIMITS = {
    "Cpus_Exceeded": ("CPU", "(CpusUsage > Cpus + 0.8)", 101),
    "Memory_Exceeded": (
        "MEMORY",
        "(JobUniverse != 13 && MemoryUsage =!= UNDEFINED && MemoryUsage > Memory)",
        102,
    ),
    "Runtime_Exceeds": (
        "RUNTIME",
        '(JobState == "Running") && ((time() - JobCurrentStartDate) > $(MAX_JOB_RUNTIME))',
        103,
    ),
    "Disk_Exceeded": ("DISK", "(JobUniverse != 13 && DiskUsage =!= UNDEFINED && DiskUsage > Disk)", 104),
}
_CURRENT_SECURITY = _recommended("24.0", "condor@password", "READ_AUTHENTICATION", "CLIENT_AUTHENTICATION")
_TOKENS = "SECURITY:Get_HTCondor_IDTokens"
_ALSO_ANONYMOUS = "$(SEC_DEFAULT_AUTHENTICATION_METHODS),ANONYMOUS"

TEMPLATES: dict[str, Template] = {
    **{f"ROLE:{role}": _fixed(DAEMON_LIST=f"$(DAEMON_LIST) {daemons}") for role, daemons in _ROLES.items()},
    "ROLE:Get_HTCondor_Central_Manager": _fixed(_TOKENS, "ROLE:CentralManager"),
    "ROLE:Get_HTCondor_Execute": _fixed(_TOKENS, "ROLE:Execute"),
    "ROLE:Get_HTCondor_Submit": _fixed(_TOKENS, "ROLE:Submit"),
    "ROLE:Personal": _fixed(
        DAEMON_LIST="MASTER COLLECTOR NEGOTIATOR STARTD SCHEDD",
        CONDOR_HOST="127.0.0.1",
        COLLECTOR_HOST="$(CONDOR_HOST):0",
        RunBenchmarks="0",
    ),
    "SECURITY:With_Authentication": _fixed(
        SEC_DEFAULT_AUTHENTICATION="required", SEC_DEFAULT_INTEGRITY="required"
    ),
    "SECURITY:Strong": _fixed("SECURITY:With_Authentication", SEC_DEFAULT_ENCRYPTION="required"),
    "SECURITY:FIPS": _fixed("SECURITY:Strong", FIPS="True", SEC_DEFAULT_CRYPTO_METHODS="AES,3DES"),
    "SECURITY:Recommended": _CURRENT_SECURITY,
    "SECURITY:Recommended_v24_0": _CURRENT_SECURITY,
    "SECURITY:Recommended_v9_0": _recommended(
        "9.0", "condor_pool@*", "READ_AUTHENTICATION", "READ_ENCRYPTION", "READ_INTEGRITY"
    ),
    "SECURITY:User_Based": _user_based,
    "SECURITY:Host_Based": _host_based,
    _TOKENS: _fixed(
        "SECURITY:Recommended",
        TRUST_DOMAIN="$(CONDOR_HOST)",
        SEC_CLIENT_AUTHENTICATION_METHODS=_ALSO_ANONYMOUS,
        SEC_READ_AUTHENTICATION_METHODS=_ALSO_ANONYMOUS,
    ),
    "FEATURE:ScheddUserMapFile": _user_map,
    "FEATURE:SetJobAttrFromUserMap": _attribute_from_map,
    "FEATURE:AssignAccountingGroup": _accounting_group,
    "FEATURE:PeriodicCronHook": _cron("Periodic", "PERIOD", "EXECUTABLE"),
    "FEATURE:ContinuousCronHook": _cron("WaitForExit", "EXECUTABLE", PERIOD="0"),
    "FEATURE:OneShotCronHook": _cron("OneShot", "EXECUTABLE", KILL="true", RECONFIG_RERUN="true"),
    **{
        f"FEATURE:{daemon}Cron{kind}": _daemon_cron(daemon, kind)
        for daemon in ("Schedd", "Startd")
        for kind in ("Periodic", "Continuous", "OneShot")
    },
    "FEATURE:Monitor": _monitor,
    "FEATURE:GPUs": _gpus,
    "FEATURE:GPUsMonitor": _gpus_monitor,
    "FEATURE:PartitionableSlot": lambda use: _slots(
        use.optional(1, "1"), "1", "true", use.onwards(2, "100%")
    ),
    "FEATURE:StaticSlots": lambda use: _slots(
        use.optional(1, "1"), use.optional(2, "$(NUM_CPUS)"), "false", use.onwards(3)
    ),
    "FEATURE:Remote_Config": _remote_config,
    "FEATURE:Remote_Runtime_Config": _runtime_config,
    "FEATURE:Ganglia": _fixed(DAEMON_LIST="$(DAEMON_LIST),GANGLIAD"),
    "FEATURE:JobsHaveInstanceIDs": _fixed(
        SYSTEM_JOB_MACHINE_ATTRS="$(SYSTEM_JOB_MACHINE_ATTRS) CloudInstanceID"
    ),
    "FEATURE:OAuth": _fixed(
        DAEMON_LIST="$(DAEMON_LIST),CREDMON_OAUTH",
        AUTO_INCLUDE_CREDD_IN_DAEMON_LIST="True",
        CREDMON_OAUTH_LOG="$(LOG)/CredMonOAuthLog",
        SEC_CREDENTIAL_DIRECTORY_OAUTH="/var/lib/condor/oauth_credentials",
        TRUST_CREDENTIAL_DIRECTORY="True",
    ),
    "POLICY:Always_Run_Jobs": _fixed(
        **dict.fromkeys(("START", "CONTINUE", "WANT_VACATE"), "True"),
        **dict.fromkeys(("SUSPEND", "WANT_SUSPEND", "PREEMPT", "KILL"), "False"),
        **dict.fromkeys(("PREEMPTION_REQUIREMENTS", "NEGOTIATOR_CONSIDER_PREEMPTION"), "False"),
        CLAIM_WORKLIFE="1200",
        MaxJobRetirementTime=str(2**31 - 1),
    ),
    "POLICY:Limit_Job_Runtimes": _limit_runtimes,
    "POLICY:Preempt_If": _preempt_if,
    "POLICY:Want_Hold_If": _hold_if,
    **{f"POLICY:Preempt_If_{name}": _exceeded(*limit[:2]) for name, limit in _LIMITS.items()},
    **{f"POLICY:Hold_If_{name}": _exceeded(*limit) for name, limit in _LIMITS.items()},
    "POLICY:Startd_Publish_CpusUsage": _fixed(
        STARTD_ATTRS="$(STARTD_ATTRS) CpusUsage",
        CpusUsage='ifthenelse(TotalLoadAvg > 0.0 && Activity!="Idle", '
        "CondorLoadAvg/TotalLoadAvg*MIN({TotalLoadAvg, $(DETECTED_CORES)}), 0)",
    ),
}
