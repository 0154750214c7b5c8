"""The daemon's end of the client process."""

from importlib import metadata

from shunter.daemon.accounts import Account
from shunter.daemon.queue import UnavailableError
from shunter.daemon.schedd.site import Location
from shunter.daemon.schedd.snapshot import Snapshot
from shunter.daemon.workers.child import Child, ChildError, Message
from shunter.diagnostics import ShunterError

TESTED_WHEELS = ("25.14.1",)
_LONGEST_ANSWER = 300


class HandshakeError(UnavailableError):
    """The schedd is there, but does not accept the router."""


def require_tested_wheel() -> None:
    help = f"install `shunter[htcondor]`, which brings version {TESTED_WHEELS[-1]}"
    try:
        version = metadata.version("htcondor")
    except metadata.PackageNotFoundError:
        raise ShunterError("the `htcondor` package is not installed", help=help) from None
    if version not in TESTED_WHEELS:
        raise ShunterError(f"version {version} of the `htcondor` package has not been tested", help=help)


def address_of(schedd: Location) -> list[str]:
    return [schedd.address_file, schedd.name, schedd.pool]


class Connection:
    """Starts the client when it is needed. It holds `lock` too, so no new router starts while it lives."""

    def __init__(self, snapshot: Snapshot, lock: int, condor: Account) -> None:
        self._environment = snapshot.environment
        self._kept = lock, snapshot.descriptor
        self._ids = str(condor.uid), str(condor.gid)
        self._client: Child | None = None

    def call(self, operation: str, schedd: Location | None = None, **arguments: object) -> Message:
        request: Message = {"operation": operation, **arguments}
        if schedd:
            request["schedd"] = address_of(schedd)
        if self._client and self._client.has_ended():
            self.close()
        try:
            self._client = self._client or Child(
                "shunter.daemon.schedd.client", *self._ids, environment=self._environment, keep=self._kept
            )
            reply = self._client.ask(request, _LONGEST_ANSWER)
        except (ChildError, OSError) as error:
            self.close()
            raise UnavailableError(f"the queue client failed: {error}") from None
        if "error" in reply:
            raise _failure(reply["error"], schedd)
        return reply

    def start_worker(self, user: str, *schedd: str) -> Child:
        """Start a process that becomes `user` and works on that user's files."""
        # The master passes its daemons a secret session key in the environment.
        environment = {name: value for name, value in self._environment.items() if "INHERIT" not in name}
        arguments = user, *self._ids, *schedd
        return Child("shunter.daemon.schedd.worker", *arguments, environment=environment, keep=self._kept[1:])

    def close(self) -> None:
        if self._client:
            self._client.stop()
        self._client = None


def _failure(cause: str, schedd: Location | None) -> UnavailableError:
    if schedd is None:
        return UnavailableError(cause)
    if any(sign in cause for sign in ("Failed to authenticate", "DENIED", "security policy is invalid")):
        help = "see the `SEC_*` and `ALLOW_WRITE` settings, and the SchedLog"
        if "doesn't match server's network address" in cause:
            help = (
                "the schedd may be too old for FS with channel binding; see `SEC_FS_ENFORCE_CHANNEL_BINDING`"
            )
        return HandshakeError(f"cannot authenticate to {schedd}: {cause}", help=help)
    return UnavailableError(f"cannot use {schedd}: {cause}")
