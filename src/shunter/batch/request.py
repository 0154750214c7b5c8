"""The data of a request to Slurm: its directives, and what was lost on the way."""

from typing import Literal, NamedTuple

LossKind = Literal[
    "never-passed", "fraction", "wrong-type", "no-value", "overflow", "overridden", "rounded", "unquoted"
]

_LONG_OPTIONS = {
    "-A": "--account",
    "-M": "--clusters",
    "-N": "--nodes",
    "-n": "--ntasks",
    "-p": "--partition",
    "-t": "--time",
}
_JOINED_OPTIONS = ("--gres", "--mem", "--time")


class Directive(NamedTuple):
    """One sbatch option, with the job attributes that it comes from. A flag has an empty value."""

    option: str
    value: str
    attributes: tuple[str, ...]

    def __str__(self) -> str:
        """As HTCondor's adaptor writes it, but always on one line."""
        separator = "=" if self.option in _JOINED_OPTIONS else " " if self.option and self.value else ""
        value = self.value if self.value.isprintable() else repr(self.value)[1:-1]
        return f"#SBATCH {self.option}{separator}{value}"

    @property
    def argument(self) -> str:
        """The option as one sbatch argument, `--name=value`, so the value cannot be read as an option."""
        option = _LONG_OPTIONS.get(self.option, self.option)
        return f"{option}={self.value}" if self.value else option


class Loss(NamedTuple):
    """A job's request that Slurm never sees, or sees changed.

    `reason` explains it, and `help` is the remedy.
    """

    attribute: str
    kind: LossKind
    reason: str
    help: str


class SlurmRequest(NamedTuple):
    """The sbatch options for one job, and the job's requests that were lost on the way.

    `extra` is the free text of BatchExtraSubmitArgs, as directives with no option; it is not checked.
    `variables` are what CERequirements hands to the site's `slurm_local_submit_attributes.sh`.
    """

    directives: tuple[Directive, ...]
    extra: tuple[Directive, ...]
    losses: tuple[Loss, ...]
    variables: dict[str, str]

    @property
    def all_directives(self) -> tuple[Directive, ...]:
        """Every `#SBATCH` line, in the order of the script."""
        return self.directives + self.extra

    def value(self, option: str) -> str | None:
        """Return the value of an option such as `-p` or `--mem`, or None if `directives` lacks it."""
        return next((directive.value for directive in self.directives if directive.option == option), None)
