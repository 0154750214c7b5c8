"""The release of HTCondor whose languages and defaults Shunter follows."""

HTCONDOR_VERSION = (25, 7, 2)
HTCONDOR_VERSION_TEXT = ".".join(map(str, HTCONDOR_VERSION))
HTCONDOR_RELEASE_DATE = "2026-03-16"

# What a job gets that does not say.
DEFAULT_CPUS = 1
DEFAULT_MEMORY = 128
DEFAULT_DISK = "MAX({1024, (TransferInputSizeMB+1) * 1.25}) * 1024"
DEFAULT_LEASE = 2400
