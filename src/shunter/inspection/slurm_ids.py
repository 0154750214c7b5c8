"""Find Slurm's id for a job in what HTCondor records, such as `batch slurm ... slurm/20260101/42`."""

import re

# A GridJobId, or the bare id that the embedded queue keeps. Either may end in a host or a cluster.
# It has no backslash, so that it reads the same inside a ClassAd string.
_FORM = "^(?:.* slurm/[0-9]+/)?({})(?:[@;][^ ]+)?$"


def parse_slurm_id(batch_id: str) -> str | None:
    """Return the Slurm job id in a GridJobId or BatchJobId, or None if it holds none."""
    found = re.match(_FORM.format("[0-9]+"), batch_id)
    return found[1] if found else None


def has_slurm_id(number: int) -> str:
    """Return a ClassAd constraint that selects the copy with this Slurm job id."""
    return f'regexp("{_FORM.format(number)}", GridJobId ?: "")'
