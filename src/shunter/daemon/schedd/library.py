"""The parts of HTCondor's C++ library that its Python API leaves out, bound through ctypes.

The API cannot submit an ad unchanged, commit several edits at once, or write a user log. The library behind
it can, and speaks the site's security protocols, so Shunter calls the copy that the bindings have loaded.

Its symbols are private, and three things make calling them safe:

- A C++ symbol spells out its argument types. If a release changes them, the lookup fails when this module is
  imported. Where supported releases differ, both symbols are listed.
- A symbol does not give the return type or an object's size. So objects get far more memory than they need,
  and `selftest` tries the calls that need no schedd before a library is used.
- Only child processes import this module. If the library crashes or exits, the daemon starts another child.
"""

import ctypes
import errno
import importlib
import os
import re
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_bool, c_char_p, c_int, c_void_p
from typing import Any, NamedTuple

from shunter import bindings
from shunter.classad.strings import from_bytes, to_bytes
from shunter.diagnostics import ShunterError

htcondor2: Any = bindings.import_bindings()
classad2: Any = importlib.import_module("classad2")

VERSION: str = htcondor2.version().split()[1]

_OBJECT_SIZE = 1 << 14
_NONDURABLE, _NO_ACKNOWLEDGEMENT = 1, 2
_TIMEOUT = 120
# Each packet wakes the schedd, which takes time; but with all of a job's in one, the schedd would wait idle.
_ATTRIBUTES_A_PACKET = 12
_JOB_EXITED = 100
_NO_DEFAULTS = 1
# From condor_error_codes.h: no method that works, a bad policy, no method in common, and access denied.
_SECURITY_ERRORS = {1003, 1004, 2002, 2005, 2008, 2009, 2010}
_CONNECT_ERRORS = {2003, 6001}
# From linux/capability.h. Containers often lack CAP_DAC_READ_SEARCH, and have only CAP_DAC_OVERRIDE.
_CAPABILITY_VERSION, _EFFECTIVE, _PERMITTED = 0x20080522, 0, 1
_USE_ANY_FILE, _READ_ANY_FILE = 1 << 1, 1 << 2


class LostError(ShunterError):
    """A schedd cannot be reached. A commit that was under way may or may not have been made."""


class RefusalError(ShunterError):
    """A schedd, or the library, has refused a request."""


# A lookup in the extension module also searches the libraries that it links to.
_library = ctypes.CDLL(sys.modules["htcondor2.htcondor2_impl"].__file__, use_errno=True)


def _bind(symbol: str, result: Any = c_int) -> Any:
    """Argument types are left undeclared, which halves the cost of a call; pointers go as ctypes objects."""
    if not hasattr(_library, symbol):
        raise ShunterError(f"the library of HTCondor {VERSION} lacks the symbol {symbol}")
    function = _library[symbol]
    function.restype = result
    return function


_parse = _bind("_Z20ParseClassAdRvalExprPKcRPN7classad8ExprTreeE")
_drop_ad = _bind("_ZN7classad7ClassAdD0Ev", None)
_fill_ad = _bind("_Z16initAdFromStringPKcRN7classad7ClassAdE", c_bool)
_clear_errors = _bind("_ZN11CondorError5clearEv", None)
_push_error = _bind("_ZN11CondorError4pushEPKciS1_", None)
_error_code = _bind("_ZNK11CondorError4codeEi")
_error_message = _bind("_ZNK11CondorError7messageEi", c_char_p)
_new_schedd = _bind("_ZN8DCScheddC1ERKN7classad7ClassAdEPKc", None)
_drop_schedd = _bind("_ZN8DCScheddD1Ev", None)
_spool = _bind("_ZN8DCSchedd13spoolJobFilesEiPPN7classad7ClassAdEP11CondorError", c_bool)
_connect = _bind("_Z8ConnectQR8DCScheddibP11CondorErrorPKc", c_void_p)
_disconnect = _bind("_Z11DisconnectQP16_Qmgr_connectionbP11CondorError", c_bool)
_begin = _bind("_Z20BeginTransaction_impv")
_commit = _bind("_Z23RemoteCommitTransactionjP11CondorError")
_abort = _bind("_Z16AbortTransactionv")
_act_as = _bind("_Z22QmgmtSetEffectiveOwnerPKc")
_new_cluster = _bind("_Z10NewClusterP11CondorError")
_new_proc = _bind("_Z7NewProci")
_destroy_proc = _bind("_Z11DestroyProcii")
_new_log = _bind("_ZN12WriteUserLogC1Ev", None)
_drop_log = _bind("_ZN12WriteUserLogD1Ev", None)
_write_event = _bind("_ZN12WriteUserLog10writeEventEP9ULogEventPKN7classad7ClassAdEPb", c_bool)
_new_event = _bind("_Z16instantiateEventPN7classad7ClassAdE", c_void_p)
_new_mail = _bind("_ZN5EmailC1Ev", None)
_drop_mail = _bind("_ZN5EmailD1Ev", None)
_send_exit_mail = _bind("_ZN5Email8sendExitEPN7classad7ClassAdEi", None)
_each_setting = _bind("_Z13foreach_paramiPFbPvR8HASHITERES_", None)
_setting_name = _bind("_Z13hash_iter_keyR8HASHITER", c_char_p)
_setting_text = _bind("_Z15hash_iter_valueR8HASHITER", c_char_p)
_free = _bind("free", None)
_set_socket_option = _bind("_ZN4Sock10setsockoptEiiPKvi")
# A variable, not a function: it points to the socket of the process's connection to a job queue.
_queue_socket = ctypes.cast(_bind("qmgmt_sock"), ctypes.POINTER(c_void_p)).contents

# Up to 25.0 these calls take a job's cluster and proc, and later a reference to both.
_TAKES_KEY = hasattr(_library, "_Z15DeleteAttributeRK10JOB_ID_KEYPKc")
if _TAKES_KEY:
    _get = _bind("_Z19GetAttributeExprNewRK10JOB_ID_KEYPKcPPc")
    _set = _bind("_Z12SetAttributeRK10JOB_ID_KEYPKcS3_jP11CondorError")
    _delete = _bind("_Z15DeleteAttributeRK10JOB_ID_KEYPKc")
else:
    _get = _bind("_Z19GetAttributeExprNewiiPKcPPc")
    _set = _bind("_Z12SetAttributeiiPKcS0_jP11CondorError")
    _delete = _bind("_Z15DeleteAttributeiiPKc")

# Up to 25.0 this has a last argument, `bool init_user`. The later function ignores an extra one.
_OPEN_LOG = "_ZN12WriteUserLog10initializeERKN7classad7ClassAdE"
_open_log = _bind(_OPEN_LOG if hasattr(_library, _OPEN_LOG) else _OPEN_LOG + "b", c_bool)


def _job_arguments(job: str) -> tuple[Any, ...]:
    numbers = tuple(map(int, job.split(".")))
    return ((c_int * 2)(*numbers),) if _TAKES_KEY else numbers


def configure() -> None:
    """Have HTCondor's library read the configuration, security included, as HTCondor's router would."""
    htcondor2.set_subsystem("JOB_ROUTER", htcondor2.SubsystemType.Daemon)
    htcondor2.reload_config()


def settings_file() -> bytes:
    """Return the definitions that HTCondor's library has read, unexpanded, as one configuration file.

    Its built-in defaults are left out.
    """
    definitions = []

    def add(_: int | None, position: int) -> bool:
        name, text = _setting_name(c_void_p(position)), _setting_text(c_void_p(position)) or b""
        # Templates have been applied already, and only the environment can hold a name with odd characters.
        if re.fullmatch(rb"(?i)(?!AUTO_USE_)[\w.]+", name):
            definitions.append(_definition(name, text))
        return True

    _each_setting(_NO_DEFAULTS, ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p)(add), None)
    return b"".join(definitions)


def _definition(name: bytes, text: bytes) -> bytes:
    if b"\n" not in text and not text.rstrip().endswith(b"\\"):
        return b"%s = %s\n" % (name, text)
    tag = b"end"
    while b"@" + tag in text:
        tag += b"x"
    return b"%s @=%s\n%s\n@%s\n" % (name, tag, text, tag)


def act_as_condor(uid: int, gid: int) -> None:
    """From now on, make and write files as `condor`, but keep root's right to read any.

    FS authentication must find `condor`, while the other methods must read keys that only root can.
    HTCondor's daemons switch between the two accounts, which the bindings never do.
    """
    if os.geteuid() != 0:
        return
    libc = ctypes.CDLL(None)
    os.setgroups([gid])
    libc.setfsgid(gid)
    libc.setfsuid(uid)
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    libc.capget(header, sets)
    sets[_EFFECTIVE] |= sets[_PERMITTED] & _READ_ANY_FILE or sets[_PERMITTED] & _USE_ANY_FILE
    libc.capset(header, sets)


@contextmanager
def _object(construct: Any, destroy: Any, *arguments: object) -> Iterator[Any]:
    memory = ctypes.create_string_buffer(_OBJECT_SIZE)
    construct(memory, *arguments)
    try:
        yield memory
    finally:
        destroy(memory)


@contextmanager
def _ad(long_form: str) -> Iterator[Any]:
    # The constructor is inline, but the parser can make an empty ad.
    ad = c_void_p()
    _parse(b"[]", byref(ad))
    try:
        if not _fill_ad(to_bytes(long_form), ad):
            raise RefusalError("HTCondor cannot parse the ad")
        yield ad
    finally:
        _drop_ad(ad)


class ErrorStack:
    """HTCondor's C++ `CondorError`, in which the library's calls leave their reasons for failing.

    A zero-filled buffer serves as an empty one, so no constructor is called.
    """

    def __init__(self) -> None:
        self.memory = ctypes.create_string_buffer(256)

    def push(self, code: int, message: str) -> None:
        """Add an error."""
        _push_error(self.memory, b"SHUNTER", code, message.encode())

    def pop_all(self) -> list[tuple[int, str]]:
        """Remove the errors, and return the code and message of each."""
        errors: list[tuple[int, str]] = []
        while message := _error_message(self.memory, len(errors)):
            errors.append((_error_code(self.memory, len(errors)), message.decode(errors="replace").strip()))
        _clear_errors(self.memory)
        return errors

    def pop_text(self) -> str:
        """Remove the errors, and return their messages."""
        return "; ".join(message for _, message in self.pop_all())


class Schedd(NamedTuple):
    """How to find a schedd: by its address file if there is one, else by its name in a pool.

    `label` is what error messages call the schedd.
    """

    address_file: str
    name: str
    pool: str
    label: str

    def locate(self) -> Any:
        """The schedd's address ad. It is looked up each time, because a restart changes it."""
        try:
            if self.address_file and (not self.name or os.path.exists(self.address_file)):
                with open(self.address_file, encoding="utf-8", errors="replace") as file:
                    address, version = file.readline().strip(), file.readline().strip()
            else:
                collector = htcondor2.Collector(self.pool or None)
                if not (found := collector.locate(htcondor2.DaemonType.Schedd, self.name or None)):
                    raise self.lost("the collector does not know it")
                address, version = found["MyAddress"], found["CondorVersion"]
        except (OSError, htcondor2.HTCondorException) as error:
            raise self.lost(f"cannot find its address: {error}") from None
        return classad2.ClassAd(
            {"MyType": "Scheduler", "Name": self.name, "MyAddress": address, "CondorVersion": version}
        )

    def lost(self, cause: str) -> LostError:
        """Build, without raising it, the `LostError` that says that `cause` makes this schedd unreachable."""
        return LostError(f"cannot use {self.label}: {cause}")

    def api(self) -> Any:
        """The schedd as an object of the public Python API."""
        return htcondor2.Schedd(self.locate())

    @contextmanager
    def connect(self) -> Iterator["Session"]:
        """Connect to the job queue. The schedd serves nobody else until the block ends."""
        location, errors = self.locate(), ErrorStack()
        with _daemon_client(location) as client:
            if not _connect(client, _TIMEOUT, False, errors.memory, None):
                raise self._connection_error(errors.pop_all(), location["CondorVersion"])
            session = Session(self, errors)
            try:
                yield session
            finally:
                # A schedd that is left with an open transaction recounts every job in its queue.
                session.abort()
                _disconnect(None, False, None)
                errors.pop_all()

    def _connection_error(self, errors: list[tuple[int, str]], version_line: str) -> LostError:
        cause = "; ".join(message for _, message in errors) or "cannot connect"
        codes = {code for code, _ in errors}
        theirs = "".join(version_line.split()[1:2]) or VERSION
        # A schedd that does not understand a client may just hang up, which has no code of its own.
        if codes.isdisjoint(_SECURITY_ERRORS) and (theirs == VERSION or codes & _CONNECT_ERRORS):
            return self.lost(cause)
        help = "see the `SEC_*` and `ALLOW_WRITE` settings, and the SchedLog"
        if theirs != VERSION:
            help = (
                f"the schedd is HTCondor {theirs}, but the bindings are those of {VERSION}: install the"
                f" schedd's own, or run `{bindings.pip_command(theirs)}`; if it still fails, {help}"
            )
        problem = "cannot authenticate to" if codes & _SECURITY_ERRORS else "cannot use"
        return LostError(f"{problem} {self.label}: {cause}", help=help)

    def upload_input(self, long_form: str) -> None:
        """Send the input files of the job with this ad to the schedd's spool."""
        errors = ErrorStack()
        with _daemon_client(self.locate()) as client, _ad(long_form) as ad:
            if not _spool(client, 1, byref(ad), errors.memory):
                raise RefusalError(errors.pop_text() or "the transfer failed")


@contextmanager
def _daemon_client(location: Any) -> Iterator[Any]:
    with _ad(location.printOld()) as ad, _object(_new_schedd, _drop_schedd, ad, None) as client:
        yield client


def _cork(on: bool) -> None:
    """Set TCP_CORK on the connection to the job queue. While it is on, small messages share a packet."""
    value = c_int(on)
    _set_socket_option(_queue_socket, socket.IPPROTO_TCP, socket.TCP_CORK, byref(value), ctypes.sizeof(value))


class Session:
    """A connection to a job queue, which starts inside a transaction. A process can have only one.

    Jobs are named `cluster.proc`, and a cluster's own ad `cluster.-1`.
    """

    def __init__(self, schedd: Schedd, errors: ErrorStack) -> None:
        self._schedd = schedd
        self._errors = errors
        self._user: str | None = ""
        self._in_transaction = True

    def begin(self) -> None:
        """Start a transaction, unless one is open."""
        if not self._in_transaction:
            self._check(_begin(), "cannot begin a transaction")
            self._in_transaction = True

    def commit(self, *, durable: bool = True) -> None:
        """Commit the transaction. Raises RefusalError if the schedd refuses it.

        Without `durable` the schedd does not flush it to disk, so job_queue.log may not show it until a later
        durable commit.
        """
        self._check(_commit(0 if durable else _NONDURABLE, self._errors.memory), "refused the transaction")
        self._in_transaction = False

    def abort(self) -> None:
        """Drop the open transaction, if any."""
        if self._in_transaction:
            _abort()
            # The schedd may have made a user record for this user, which is gone now.
            self._in_transaction, self._user = False, None

    def act_as(self, user: str) -> None:
        """Make the following calls with this user's rights, or with the router's own if it is empty."""
        if user != self._user:
            self._check(_act_as(to_bytes(user)), f"may not act as {user}")
            self._user = user

    def get(self, job: str, name: str) -> str | None:
        """An attribute's expression, or None if the job or the attribute is missing."""
        text = c_char_p()
        if _get(*_job_arguments(job), to_bytes(name), byref(text)) < 0:
            self._check_connection()
            return None
        value = from_bytes(text.value or b"")
        _free(text)
        return value

    def set(self, job: str, long_form: str) -> None:
        """Set attributes, one to a line. The schedd does not answer: a refusal comes with the commit."""
        arguments, lines = _job_arguments(job), to_bytes(long_form).split(b"\n")
        for start in range(0, len(lines), _ATTRIBUTES_A_PACKET):
            _cork(True)
            for line in lines[start : start + _ATTRIBUTES_A_PACKET]:
                name, _, text = line.partition(b" = ")
                if _set(*arguments, name, text, _NO_ACKNOWLEDGEMENT, None) < 0:
                    raise self._schedd.lost("the connection was lost")
            _cork(False)

    def delete(self, job: str, name: str) -> None:
        """Delete an attribute."""
        self._check(_delete(*_job_arguments(job), to_bytes(name)), f"cannot delete {name}")

    def create(self) -> tuple[int, int]:
        """Add a cluster with one job to the queue, and return the job's id as (cluster, proc)."""
        cluster = self._check(_new_cluster(self._errors.memory), "cannot make a cluster")
        return cluster, self._check(_new_proc(cluster), "cannot add a job, perhaps for a MAX_JOBS limit")

    def destroy(self, job: str) -> None:
        """Delete a job from the queue. A refusal is ignored, since the schedd drops the job itself later."""
        if _destroy_proc(*map(int, job.split("."))) < 0:
            self._check_connection()

    def _check(self, result: int, problem: str) -> int:
        if result < 0:
            self._check_connection()
            cause = os.strerror(abs(ctypes.get_errno()))
            raise RefusalError(self._errors.pop_text() or f"{problem}: {cause}")
        return result

    def _check_connection(self) -> None:
        # The library reports every network failure as a time-out.
        if ctypes.get_errno() == errno.ETIMEDOUT:
            raise self._schedd.lost("the connection was lost")


def write_user_log(long_form: str, events: Sequence[str]) -> None:
    """Write events, each given as the text of an ad, to the user logs of the job whose ad is `long_form`.

    Raises RefusalError on failure. The C++ event objects are never freed.
    """
    with _ad(long_form) as job, _object(_new_log, _drop_log) as log:
        if not _open_log(log, job, False):
            raise RefusalError("cannot open the user log")
        for description in events:
            with _ad(description) as ad:
                if not _write_event(log, c_void_p(_new_event(ad)), job, None):
                    raise RefusalError("cannot write the user log")


def mail_exit_notice(long_form: str) -> None:
    """Tell the job's owner that it has ended, if its JobNotification asks for that."""
    with _ad(long_form) as job, _object(_new_mail, _drop_mail) as mail:
        _send_exit_mail(mail, job, _JOB_EXITED)


if __name__ == "__main__":
    configure()
    sys.stdout.buffer.write(settings_file())
