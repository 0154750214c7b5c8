"""The daemon's handle on the processes that load HTCondor's library: the client, and the users' workers."""

from collections.abc import Iterator
from contextlib import contextmanager

from shunter.daemon.accounts import Account
from shunter.daemon.queue import UnavailableError
from shunter.daemon.schedd.installation import Library
from shunter.daemon.schedd.site import Location
from shunter.daemon.schedd.snapshot import Snapshot
from shunter.daemon.workers.child import Child, ChildError, Message

_LONGEST_ANSWER = 300


def address_of(schedd: Location) -> list[str]:
    """Return a schedd's location as the strings from which a child process builds a `library.Schedd`."""
    return [schedd.address_file, schedd.name, schedd.pool, str(schedd)]


class Connection:
    """Sends requests to the client, the child process that talks to HTCondor, and starts it when needed.

    The client inherits the descriptor `lock` of the router's instance lock, so that no new router can start
    while it may still be writing.
    """

    def __init__(
        self, snapshot: Snapshot, condor: Account, library: Library, lock: int | None = None
    ) -> None:
        self._environment = snapshot.environment | library.environment
        self._snapshot = snapshot.descriptor
        self._lock = () if lock is None else (lock,)
        self._ids = str(condor.uid), str(condor.gid)
        self._client: Child | None = None
        self._unanswered = 0

    def call(self, operation: str, schedd: Location | None = None, **arguments: object) -> Message:
        """Run an operation and return its reply. Raises UnavailableError if it fails."""
        self.send(operation, schedd, **arguments)
        return self.receive()

    def check_access(self, schedd: Location, user: str = "") -> None:
        """Raise UnavailableError unless the router may write to the schedd, as `user` if one is given.

        `user` has the form `owner@domain`. Nothing is changed.
        """
        self.call("check_access", schedd, user=user)

    def send(self, operation: str, schedd: Location | None = None, **arguments: object) -> None:
        """Start an operation without waiting for it. `receive` gives the replies in order."""
        request: Message = {"operation": operation, **arguments}
        if schedd:
            request["schedd"] = address_of(schedd)
        if self._client and not self._unanswered and self._client.has_ended():
            self.close()
        with self._using_client() as client:
            client.send(request)
            self._unanswered += 1
            client.exchange()

    def receive(self) -> Message:
        """Wait for the client's next reply, and return it.

        Raises UnavailableError if the operation failed; any that were sent after it are then abandoned.
        """
        with self._using_client() as client:
            reply = client.receive(_LONGEST_ANSWER)
        self._unanswered -= 1
        if "error" in reply:
            if self._unanswered:
                self.close()
            raise UnavailableError(reply["error"], help=reply["help"])
        return reply

    def start_worker(self, user: str, *schedd: str) -> Child:
        """Start a process that becomes `user` and works on that user's files."""
        # The master passes its daemons a secret session key in the environment.
        environment = {name: value for name, value in self._environment.items() if "INHERIT" not in name}
        module, arguments = "shunter.daemon.schedd.worker", (user, *self._ids, *schedd)
        return Child(module, *arguments, environment=environment, keep=(self._snapshot,))

    def close(self) -> None:
        """Stop the client process. The next call starts another, which reads the configuration afresh."""
        if self._client:
            self._client.stop()
        self._client, self._unanswered = None, 0

    @contextmanager
    def _using_client(self) -> Iterator[Child]:
        try:
            self._client = self._client or Child(
                "shunter.daemon.schedd.client",
                *self._ids,
                environment=self._environment,
                keep=(self._snapshot, *self._lock),
            )
            yield self._client
        except (ChildError, OSError) as error:
            self.close()
            raise UnavailableError(f"the queue client failed: {error}") from None
