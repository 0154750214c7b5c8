"""The parts of HTCondor's C++ library that its Python API leaves out, bound through ctypes.

The API cannot submit an ad unchanged, commit several edits at once, or write a user log. These symbols are
private, so only tested versions of the wheel are accepted, and only child processes import this module.
"""

import ctypes
import errno
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_bool, c_char_p, c_int, c_void_p
from typing import Any

import classad2
import htcondor2

from shunter.classad.strings import from_bytes, to_bytes

# Larger than any object that is constructed here.
_OBJECT_SIZE = 1 << 14
_NO_ACKNOWLEDGEMENT = 2
_TIMEOUT = 120
_JOB_EXITED = 100
_NO_DEFAULTS = 1
# From linux/capability.h. Containers often lack CAP_DAC_READ_SEARCH, and have only CAP_DAC_OVERRIDE.
_CAPABILITY_VERSION, _EFFECTIVE, _PERMITTED = 0x20080522, 0, 1
_USE_ANY_FILE, _READ_ANY_FILE = 1 << 1, 1 << 2


class LostError(Exception):
    """The connection failed. A commit that was under way may or may not have been made."""


class RefusalError(Exception):
    """The schedd said no."""


class FullError(RefusalError):
    """The schedd takes no more jobs from this user, whatever they hold."""


def _loaded_library() -> ctypes.CDLL:
    with open("/proc/self/maps", encoding="utf-8", errors="surrogateescape") as maps:
        path = next(line[line.index("/") :].rstrip("\n") for line in maps if "/libcondor_utils" in line)
    return ctypes.CDLL(path, use_errno=True)


_library = _loaded_library()


def _bind(symbol: str, result: Any = c_int) -> Any:
    """Argument types are left undeclared, which halves the cost of a call; pointers go as ctypes objects."""
    function = _library[symbol]
    function.restype = result
    return function


_parse = _bind("_Z20ParseClassAdRvalExprPKcRPN7classad8ExprTreeE")
_drop_ad = _bind("_ZN7classad7ClassAdD0Ev", None)
_fill_ad = _bind("_Z16initAdFromStringPKcRN7classad7ClassAdE", c_bool)
_clear_errors = _bind("_ZN11CondorError5clearEv", None)
_error_message = _bind("_ZNK11CondorError7messageEi", c_char_p)
_new_schedd = _bind("_ZN8DCScheddC1ERKN7classad7ClassAdEPKc", None)
_drop_schedd = _bind("_ZN8DCScheddD1Ev", None)
_spool = _bind("_ZN8DCSchedd13spoolJobFilesEiPPN7classad7ClassAdEP11CondorError", c_bool)
_connect = _bind("_Z8ConnectQR8DCScheddibP11CondorErrorPKc", c_void_p)
_disconnect = _bind("_Z11DisconnectQP16_Qmgr_connectionbP11CondorError", c_bool)
_commit = _bind("_Z23RemoteCommitTransactionjP11CondorError")
_abort = _bind("_Z16AbortTransactionv")
_act_as = _bind("_Z22QmgmtSetEffectiveOwnerPKc")
_new_cluster = _bind("_Z10NewClusterP11CondorError")
_new_proc = _bind("_Z7NewProci")
_destroy_proc = _bind("_Z11DestroyProcii")
_get = _bind("_Z19GetAttributeExprNewRK10JOB_ID_KEYPKcPPc")
_set = _bind("_Z12SetAttributeRK10JOB_ID_KEYPKcS3_jP11CondorError")
_delete = _bind("_Z15DeleteAttributeRK10JOB_ID_KEYPKc")
_new_log = _bind("_ZN12WriteUserLogC1Ev", None)
_drop_log = _bind("_ZN12WriteUserLogD1Ev", None)
_open_log = _bind("_ZN12WriteUserLog10initializeERKN7classad7ClassAdE", c_bool)
_write_event = _bind("_ZN12WriteUserLog10writeEventEP9ULogEventPKN7classad7ClassAdEPb", c_bool)
_new_event = _bind("_Z16instantiateEventPN7classad7ClassAdE", c_void_p)
_new_mail = _bind("_ZN5EmailC1Ev", None)
_drop_mail = _bind("_ZN5EmailD1Ev", None)
_send_exit_mail = _bind("_ZN5Email8sendExitEPN7classad7ClassAdEi", None)
_each_setting = _bind("_Z13foreach_paramiPFbPvR8HASHITERES_", None)
_setting_name = _bind("_Z13hash_iter_keyR8HASHITER", c_char_p)
_setting_text = _bind("_Z15hash_iter_valueR8HASHITER", c_char_p)
_free = _bind("free", None)

_JobKey = c_int * 2


def configure() -> None:
    """Read the settings, those for security among them, as HTCondor's own router would."""
    htcondor2.set_subsystem("JOB_ROUTER", htcondor2.SubsystemType.Daemon)
    htcondor2.reload_config()


def settings_file() -> bytes:
    """Every definition in force, unexpanded."""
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
    """FS authentication must find `condor`, while the other methods must read keys that only root can.

    HTCondor's daemons switch between the two, but the wheel cannot. So this process makes and writes files
    as `condor`, and keeps root's right to read them.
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


class _Errors:
    """A CondorError, which starts as zeroes."""

    def __init__(self) -> None:
        self.memory = ctypes.create_string_buffer(256)

    def take(self, fallback: str) -> str:
        messages: list[str] = []
        while message := _error_message(self.memory, len(messages)):
            messages.append(message.decode(errors="replace").strip())
        _clear_errors(self.memory)
        return "; ".join(messages) or fallback


def locate(address_file: str, name: str, pool: str) -> Any:
    """The schedd's address ad. It is looked up each time, because a restart changes it."""
    try:
        if address_file and (not name or os.path.exists(address_file)):
            with open(address_file, encoding="utf-8", errors="replace") as file:
                address, version = file.readline().strip(), file.readline().strip()
        else:
            found = htcondor2.Collector(pool or None).locate(htcondor2.DaemonType.Schedd, name or None)
            if not found:
                raise LostError("the collector does not know it")
            address, version = found["MyAddress"], found["CondorVersion"]
    except (OSError, htcondor2.HTCondorException) as error:
        raise LostError(f"cannot find its address: {error}") from None
    return classad2.ClassAd(
        {"MyType": "Scheduler", "Name": name, "MyAddress": address, "CondorVersion": version}
    )


@contextmanager
def _schedd(location: Any) -> Iterator[Any]:
    with _ad(location.printOld()) as ad, _object(_new_schedd, _drop_schedd, ad, None) as schedd:
        yield schedd


class Transaction:
    """The open connection; the library allows a process only one."""

    def __init__(self, errors: _Errors) -> None:
        self._errors = errors
        self._user = ""
        self.is_committed = False

    def act_as(self, user: str) -> None:
        if user != self._user:
            self._check(_act_as(to_bytes(user)), f"may not act as {user}")
            self._user = user

    def get(self, job: tuple[int, int], name: str) -> str | None:
        text = c_char_p()
        if _get(_JobKey(*job), to_bytes(name), byref(text)) < 0:
            self._check_connection()
            return None
        value = from_bytes(text.value or b"")
        _free(text)
        return value

    def set(self, job: tuple[int, int], long_form: str) -> None:
        """Nothing is acknowledged: a refusal comes with the commit."""
        key = _JobKey(*job)
        for line in to_bytes(long_form).split(b"\n"):
            name, _, text = line.partition(b" = ")
            if _set(key, name, text, _NO_ACKNOWLEDGEMENT, None) < 0:
                raise LostError("the connection was lost")

    def delete(self, job: tuple[int, int], name: str) -> None:
        self._check(_delete(_JobKey(*job), to_bytes(name)), f"cannot delete {name}")

    def create(self) -> tuple[int, int]:
        try:
            cluster = self._check(_new_cluster(self._errors.memory), "cannot make a cluster")
            return cluster, self._check(_new_proc(cluster), "cannot add a job, perhaps for a MAX_JOBS limit")
        except RefusalError as refusal:
            raise FullError(str(refusal)) from None

    def destroy(self, job: tuple[int, int]) -> None:
        # If it declines, the schedd drops the job by itself later.
        if _destroy_proc(*job) < 0:
            self._check_connection()

    def commit(self) -> None:
        self._check(_commit(0, self._errors.memory), "refused the transaction")
        self.is_committed = True

    def _check(self, result: int, problem: str) -> int:
        if result < 0:
            self._check_connection()
            raise RefusalError(self._errors.take(f"{problem}: {os.strerror(abs(ctypes.get_errno()))}"))
        return result

    def _check_connection(self) -> None:
        # The library reports every network failure so.
        if ctypes.get_errno() == errno.ETIMEDOUT:
            raise LostError("the connection was lost")


@contextmanager
def transaction(location: Any) -> Iterator[Transaction]:
    errors = _Errors()
    with _schedd(location) as schedd:
        if not _connect(schedd, _TIMEOUT, False, errors.memory, None):
            raise LostError(errors.take("cannot connect"))
        opened = Transaction(errors)
        try:
            yield opened
        finally:
            # Some schedds keep the errors of a dropped transaction, and fail the next with them.
            if not opened.is_committed:
                _abort()
            _disconnect(None, False, None)
            errors.take("")


def greet(location: Any) -> None:
    """An empty transaction. It waits for any other to end, and leaves a security session behind."""
    with transaction(location) as empty:
        empty.commit()


def upload_input(location: Any, long_form: str) -> None:
    errors = _Errors()
    with _schedd(location) as schedd, _ad(long_form) as ad:
        if not _spool(schedd, 1, byref(ad), errors.memory):
            raise RefusalError(errors.take("the transfer failed"))


def write_user_log(long_form: str, events: Sequence[str]) -> None:
    """Honours the job's log format, its DAGMan log and the site's locking. Event objects are never freed."""
    with _ad(long_form) as job, _object(_new_log, _drop_log) as log:
        if not _open_log(log, job):
            raise RefusalError("cannot open the user log")
        for description in events:
            with _ad(description) as ad:
                if not _write_event(log, c_void_p(_new_event(ad)), job, None):
                    raise RefusalError("cannot write the user log")


def mail_exit_notice(long_form: str) -> None:
    """Only if the job's JobNotification asks for it."""
    with _ad(long_form) as job, _object(_new_mail, _drop_mail) as mail:
        _send_exit_mail(mail, job, _JOB_EXITED)


if __name__ == "__main__":
    configure()
    sys.stdout.buffer.write(settings_file())
