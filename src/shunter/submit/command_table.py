"""The submit commands, and the job attribute that each one sets."""

from functools import cache
from typing import Literal, NamedTuple

from shunter.release import Change, Release

# "unquoted" is a string whose enclosing double quotes are dropped; "path" is made absolute.
ValueKind = Literal["string", "unquoted", "list", "path", "unquoted path", "expression", "boolean", "integer"]


class Command(NamedTuple):
    """The job attribute that a submit command sets, and how its value is read.

    `spellings` are the command's lower-case name and aliases. If a file sets several, the earliest in this
    tuple wins.
    """

    attribute: str
    kind: ValueKind
    spellings: tuple[str, ...]


# Any other command can also be spelt as its attribute.
_OTHER_SPELLINGS = {
    "concurrency_limits": "",
    "concurrency_limits_expr": "",
    "deferral_prep_time": "deferralpreptime cron_prep_time cronpreptime",
    "deferral_window": "deferralwindow cron_window cronwindow",
    "environment": "env",
    "error": "stderr",
    "getenv": "get_env",
    "hold": "",
    "initialdir": "iwd initial_dir job_iwd",
    "input": "stdin",
    "java_vm_args": "java_vm_arguments javavmargs",
    "machine_count": "machinecount node_count nodecount",
    "max_idle": "jobmaterializemaxidle materialize_max_idle",
    "nice_user": "niceuser",
    "output": "stdout",
    "priority": "jobprio prio",
    "rank": "preferences",
    "requirements": "",
    "retry_request_disk": "",
    "retry_request_memory": "",
    "retry_request_memory_increase": "",
    "retry_request_memory_max": "",
    "retry_until": "",
    "shell": "",
    "transfer_input_files": "transferinputfiles",
    "transfer_output_files": "transferoutputfiles",
    "use_oauth_services": "useoauthservices",
    "use_scitokens": "use_scitoken",
    "use_x509userproxy": "",
    "vm_disk": "",
    "vm_no_output_vm": "",
    "wantparallelscheduling": "",
}


def _commands(kind: ValueKind, /, **attributes: str) -> dict[str, Command]:
    return {
        name: Command(attribute, kind, (name, *_OTHER_SPELLINGS.get(name, attribute.lower()).split()))
        for name, attribute in attributes.items()
    }


# In any job, the value goes straight to the attribute.
PLAIN = {
    **_commands(
        "string",
        append_files="AppendFiles",
        aws_access_key_id_file="EC2AccessKeyId",
        aws_region="AWSRegion",
        aws_secret_access_key_file="EC2SecretAccessKey",
        checkpoint_destination="CheckpointDestination",
        compress_files="CompressFiles",
        cron_day_of_month="CronDayOfMonth",
        cron_day_of_week="CronDayOfWeek",
        cron_hour="CronHour",
        cron_minute="CronMinute",
        cron_month="CronMonth",
        cuda_version="CUDAVersion",
        dag_node_name="DAGNodeName",
        description="JobDescription",
        docker_network_type="DockerNetworkType",
        docker_pull_policy="DockerPullPolicy",
        dont_encrypt_input_files="DontEncryptInputFiles",
        dont_encrypt_output_files="DontEncryptOutputFiles",
        encrypt_input_files="EncryptInputFiles",
        encrypt_output_files="EncryptOutputFiles",
        fetch_files="FetchFiles",
        jar_files="JarFiles",
        job_ad_information_attrs="JobAdInformationAttrs",
        job_machine_attrs="JobMachineAttrs",
        local_files="LocalFiles",
        manifest_dir="ManifestDir",
        notify_user="NotifyUser",
        output_destination="OutputDestination",
        parallel_script_shadow="ParallelScriptShadow",
        parallel_script_starter="ParallelScriptStarter",
        primary_unix_group="PrimaryUnixGroup",
        project_name="ProjectName",
        remote_grid_resource="Remote_GridResource",
        remote_initialdir="RemoteIwd",
        remote_remote_grid_resource="Remote_Remote_GridResource",
        s3_access_key_id_file="EC2AccessKeyId",
        s3_secret_access_key_file="EC2SecretAccessKey",
        # After the other keys, which these override.
        gs_access_key_id_file="EC2AccessKeyId",
        gs_secret_access_key_file="EC2SecretAccessKey",
        submit_event_notes="SubmitEventNotes",
        submit_event_notes_attrs="SubmitEventNotesAttrs",
        submit_event_user_notes="SubmitEventUserNotes",
        transfer_checkpoint_files="TransferCheckpoint",
        transfer_plugins="TransferPlugins",
        ulog_execute_attrs="UserLogExecuteEventAttrs",
    ),
    **_commands(
        "unquoted",
        batch_id="JobBatchId",
        batch_name="JobBatchName",
        container_target_dir="ContainerTargetDir",
        jobset="JobSetName",
        mount_under_scratch="MountUnderScratch",
        starter_debug="JobStarterDebug",
    ),
    **_commands("list", email_attributes="EmailAttributes"),
    **_commands(
        "path",
        dagman_log="DAGManNodesLog",
        log="UserLog",
        output_directory="OutputDirectory",
    ),
    **_commands("unquoted path", starter_log="JobStarterLog"),
    **_commands(
        "expression",
        allowed_execute_duration="AllowedExecuteDuration",
        allowed_job_duration="AllowedJobDuration",
        buffer_block_size="BufferBlockSize",
        buffer_files="BufferFiles",
        buffer_size="BufferSize",
        file_remaps="FileRemaps",
        job_lease_duration="JobLeaseDuration",
        job_max_vacate_time="JobMaxVacateTime",
        keep_claim_idle="KeepClaimIdle",
        leave_in_queue="LeaveJobInQueue",
        max_idle="JobMaterializeMaxIdle",
        max_job_retirement_time="MaxJobRetirementTime",
        max_transfer_input_mb="MaxTransferInputMB",
        max_transfer_output_mb="MaxTransferOutputMB",
        next_job_start_delay="NextJobStartDelay",
        noop_job="IsNoopJob",
        noop_job_exit_code="NoopJobExitCode",
        noop_job_exit_signal="NoopJobExitSignal",
        on_exit_hold="OnExitHold",
        on_exit_hold_reason="OnExitHoldReason",
        on_exit_hold_subcode="OnExitHoldSubCode",
        periodic_hold="PeriodicHold",
        periodic_hold_reason="PeriodicHoldReason",
        periodic_hold_subcode="PeriodicHoldSubCode",
        periodic_release="PeriodicRelease",
        periodic_remove="PeriodicRemove",
        periodic_vacate="PeriodicVacate",
        stack_size="StackSize",
        want_graceful_removal="WantGracefulRemoval",
    ),
    **_commands(
        "boolean",
        container_is_common="ContainerIsCommon",
        docker_override_entrypoint="DockerOverrideEntrypoint",
        docker_send_credentials="DockerSendCredentials",
        encrypt_execute_directory="EncryptExecuteDirectory",
        erase_output_and_error_on_restart="EraseOutputAndErrorOnRestart",
        load_profile="LoadProfile",
        log_xml="UserLogUseXML",
        manifest="ManifestDesired",
        preserve_relative_paths="PreserveRelativePaths",
        run_as_owner="RunAsOwner",
        skip_if_dataflow="SkipIfDataflow",
        transfer_container="TransferContainer",
        want_io_proxy="WantIOProxy",
        want_job_networking="WantJobNetworking",
    ),
    **_commands(
        "integer",
        checkpoint_exit_code="SuccessCheckpointExitCode",
        core_size="CoreSize",
        dagman_job_id="DAGManJobId",
        delegate_job_gsi_credentials_lifetime="DelegateJobGSICredentialsLifetime",
        job_machine_attrs_history_length="JobMachineAttrsHistoryLength",
        kill_sig_timeout="KillSigTimeout",
        match_list_length="LastMatchListLength",
        priority="JobPrio",
    ),
}
# As PLAIN, but only in the grid universe.
GRID = {
    **_commands(
        "string",
        arc_application="ArcApplication",
        arc_data_staging="ArcDataStaging",
        arc_resources="ArcResources",
        arc_rte="ArcRte",
        batch_extra_submit_args="BatchExtraSubmitArgs",
        batch_project="BatchProject",
        batch_queue="BatchQueue",
        grid_resource="GridResource",
    ),
    **_commands("expression", batch_runtime="BatchRuntime"),
}
# Only in a job that requests GPUs.
GPU = _commands(
    "expression",
    gpus_maximum_capability="GPUsMaxCapability",
    gpus_minimum_capability="GPUsMinCapability",
    gpus_minimum_memory="GPUsMinMemory",
    gpus_minimum_runtime="GPUsMinRuntime",
    require_gpus="RequireGPUs",
)
# Only in the vm universe.
VM = {
    **_commands(
        "string",
        vm_disk="VMPARAM_vm_Disk",
        vm_macaddr="JobVM_MACADDR",
        vm_networking_type="JobVMNetworkingType",
        vm_type="JobVMType",
    ),
    **_commands(
        "boolean",
        vm_checkpoint="JobVMCheckpoint",
        vm_networking="JobVMNetworking",
        vm_no_output_vm="VMPARAM_No_Output_VM",
        vm_vnc="JobVMVNCConsole",
    ),
    **_commands("integer", vm_memory="JobVMMemory", vm_vcpus="JobVM_VCPUS"),
}
# These have rules of their own, and may set further attributes.
_WITH_RULES = {
    **_commands(
        "string",
        accounting_group="AccountingGroup",
        accounting_group_user="AcctGroupUser",
        arguments="Args",
        concurrency_limits="ConcurrencyLimits",
        container_service_names="ContainerServiceNames",
        environment="Environment",
        error="Err",
        executable="Cmd",
        getenv="Environment",
        hold_kill_sig="HoldKillSig",
        initialdir="Iwd",
        input="In",
        java_vm_args="JavaVMArgs",
        kill_sig="KillSig",
        output="Out",
        remove_kill_sig="RemoveKillSig",
        shell="Arguments",
        should_transfer_files="ShouldTransferFiles",
        use_oauth_services="OAuthServicesNeeded",
        when_to_transfer_output="WhenToTransferOutput",
    ),
    **_commands(
        "unquoted",
        container_image="ContainerImage",
        docker_image="DockerImage",
        transfer_input_files="TransferInput",
        transfer_output_files="TransferOutput",
        transfer_output_remaps="TransferOutputRemaps",
    ),
    **_commands("list", public_input_files="PublicInputFiles"),
    **_commands("path", scitokens_file="ScitokensFile", x509userproxy="x509userproxy"),
    **_commands(
        "expression",
        concurrency_limits_expr="ConcurrencyLimits",
        deferral_prep_time="DeferralPrepTime",
        deferral_time="DeferralTime",
        deferral_window="DeferralWindow",
        on_exit_remove="OnExitRemove",
        rank="Rank",
        request_cpus="RequestCpus",
        request_disk="RequestDisk",
        request_gpus="RequestGPUs",
        request_memory="RequestMemory",
        requirements="Requirements",
        retry_request_disk="RetryRequestDisk",
        retry_request_memory="RetryRequestMemory",
        retry_request_memory_increase="NextRequestMemory",
        retry_request_memory_max="MaxRequestMemory",
        retry_until="OnExitRemove",
    ),
    **_commands(
        "boolean",
        hold="JobStatus",
        nice_user="AccountingGroup",
        stream_error="StreamErr",
        stream_input="StreamIn",
        stream_output="StreamOut",
        transfer_error="TransferErr",
        transfer_executable="TransferExecutable",
        transfer_input="TransferIn",
        transfer_output="TransferOut",
        use_scitokens="ScitokensFile",
        use_x509userproxy="x509userproxy",
        wantparallelscheduling="WantParallelScheduling",
    ),
    **_commands(
        "integer",
        disk_usage="DiskUsage",
        image_size="ImageSize",
        machine_count="MaxHosts",
        max_retries="JobMaxRetries",
        notification="JobNotification",
        remote_remote_universe="Remote_Remote_JobUniverse",
        remote_universe="Remote_JobUniverse",
        success_exit_code="JobSuccessExitCode",
        universe="JobUniverse",
    ),
}
COMMANDS = PLAIN | GRID | GPU | VM | _WITH_RULES

# Commands that older releases take for plain variables.
ADDED_BY = {
    "container_is_common": Change.COMMON_CONTAINERS,
    "docker_send_credentials": Change.SHELL,
    "mount_under_scratch": Change.MOUNT_UNDER_SCRATCH,
    "output_directory": Change.OUTPUT_DIRECTORY,
    "primary_unix_group": Change.PRIMARY_UNIX_GROUP,
    "project_name": Change.PROJECT_NAME,
    "retry_request_disk": Change.RETRY_REQUEST_DISK,
    "retry_request_memory": Change.RETRY_REQUESTS,
    "retry_request_memory_increase": Change.RETRY_REQUESTS,
    "retry_request_memory_max": Change.RETRY_REQUESTS,
    "shell": Change.SHELL,
    "submit_event_notes_attrs": Change.EVENT_NOTES_ATTRIBUTES,
    "want_job_networking": Change.SHELL,
}

# HTCondor acts on these, and Shunter does not.
UNSUPPORTED_PREFIXES = (
    "arguments2",
    "azure_",
    "ec2_",
    "environment2",
    "gce_",
    "java_vm_arguments2",
    "jobset.",
    "on_evict_checks",
    "suspend_job_at_exec",
    "tool_daemon_",
    "transform_body_",
    "xen_",
)
# These steer `condor_submit` or the schedd, and leave no trace in the ad.
WITHOUT_ATTRIBUTE = frozenset(
    ("allow_arguments_v1", "allow_environment_v1", "copy_to_spool", "max_materialize", "skip_filechecks")
)


@cache
def spellings_in(release: Release) -> dict[str, tuple[str, ...]]:
    """Map each submit command to the names that a file may use for it in this release of HTCondor.

    A command that the release lacks gets only the empty name, which no file can define.
    """
    lacking = {name for name, change in ADDED_BY.items() if not release.has(change)}
    return {name: ("",) if name in lacking else command.spellings for name, command in COMMANDS.items()}


def attribute_for(command: str) -> str | None:
    """Return the job attribute that a submit command sets, or None if it is not a known command.

    It is `BatchQueue` for `batch_queue`, and `RequestFoo` for a custom resource's `request_Foo`.
    """
    name = command.lower()
    if name in COMMANDS:
        return COMMANDS[name].attribute
    for known in COMMANDS.values():
        if "_" in name and name in known.spellings and name != known.attribute.lower():
            return known.attribute
    if name.startswith("request_") and len(name) > len("request_") + 1:
        return "Request" + command[len("request_") :]
    return None
