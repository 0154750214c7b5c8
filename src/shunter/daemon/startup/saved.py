"""The last accepted configuration, kept on disk for a start at which the installed one is refused.

It is not a table of values but a recording: every answer that loading got from files, folders, commands
and the environment (see `shunter.sources`). Loading it again by replay gives the same routes, maps and
line numbers, whatever has happened to the files.

The file can make the daemon run commands as root, and can hold secrets. So it lives in a folder that no
setting can move, only its owner can read it, and one that anybody else could have written is not used.

Version 1 is a JSON object:

    format      "shunter-saved-configuration"
    version     1
    loaded      when the configuration was read, in seconds since 1970
    answers     {kind of question: {subject: {"value": answer} or {"errno": number, "strerror": text}}}
    htcondor    HTCondor's own reading of the files, as one file, for its client library

Bytes that are not UTF-8 are written as lone surrogates. Every later release must go on reading version 1.
"""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from shunter.config.loader import CE_ROOT
from shunter.diagnostics import ShunterError
from shunter.sources import Snapshot

FORMAT, VERSION = "shunter-saved-configuration", 1
ROOTS_FOLDER = "/var/lib/shunter"
_LAST_TIME = 1 << 34


class SavedConfiguration(NamedTuple):
    """All that is needed to load a configuration again without its files.

    `loaded` is when it was read. `answers` is the recording, by `Sources`, of what files, commands and the
    environment gave. `htcondor` is the same configuration as one file, for HTCondor's library.
    """

    loaded: int
    answers: Snapshot
    htcondor: bytes


def saved_path() -> str:
    """Return the path of the saved configuration. Each value of CONDOR_CONFIG has a file of its own."""
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    folder = ROOTS_FOLDER if os.geteuid() == 0 else os.path.join(home, "shunter")
    root = os.path.abspath(os.environ.get("CONDOR_CONFIG", CE_ROOT))
    return os.path.join(folder, quote(os.fsencode(root), safe="").replace("%2F", "+").lstrip("+") + ".json")


def encode(saved: SavedConfiguration) -> bytes:
    """Serialize a saved configuration as JSON."""
    text = saved.htcondor.decode(errors="surrogateescape")
    return json.dumps({"format": FORMAT, "version": VERSION} | saved._asdict() | {"htcondor": text}).encode()


def decode(data: bytes) -> SavedConfiguration:
    """The inverse of `encode`. Raises ValueError for anything else."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        raise ValueError("it is damaged") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it is not a saved configuration")
    if document.get("version") != VERSION:
        raise ValueError("it was saved by a later release of Shunter")
    loaded, answers, htcondor = map(document.get, SavedConfiguration._fields)
    if not (
        type(loaded) is int and 0 <= loaded < _LAST_TIME and _is_text(htcondor) and _is_recording(answers)
    ):
        raise ValueError("it is damaged")
    return SavedConfiguration(
        loaded, document["answers"], document["htcondor"].encode(errors="surrogateescape")
    )


def write_saved(path: str, saved: SavedConfiguration) -> None:
    """Write a saved configuration atomically: a crash or a full disk leaves the earlier file whole."""
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    draft = f"{path}.new"
    try:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(encode(saved))
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError:
        with suppress(OSError):
            os.unlink(draft)
        raise


def read_saved(path: str) -> SavedConfiguration | None:
    """The saved configuration, or None if there is none. Raises a ShunterError if it cannot be used."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            state = os.fstat(file.fileno())
            if state.st_uid != os.geteuid() or state.st_mode & 0o022:
                raise ValueError("another user could have written it")
            return decode(file.read())
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ShunterError(f"cannot use the saved configuration {path}: {cause}") from None


def has_new_failure(recording: SavedConfiguration) -> bool:
    """Whether a command that the configuration runs failed in `recording`, but worked in the saved one.

    Like HTCondor, the daemon uses whatever such a command printed, but it should not save the result.
    """

    def commands(answers: Snapshot, *, worked: bool) -> set[str]:
        runs = answers.get("run", {}).items()
        return {name for name, answer in runs if ("value" in answer and answer["value"][1] == 0) == worked}

    with suppress(ShunterError):
        if (failed := commands(recording.answers, worked=False)) and (saved := read_saved(saved_path())):
            return bool(failed & commands(saved.answers, worked=True))
    return False


def _is_text(value: object) -> bool:
    """Whether this could have been decoded from a file. JSON can spell surrogates that stand for no byte."""
    return type(value) is str and not re.search("[\ud800-\udc7f\udd00-\udfff]", value)


def _is_c_string(value: object) -> bool:
    """Whether this could be a path, or a part of the environment."""
    return _is_text(value) and "\0" not in str(value)


def _is_flag(value: object) -> bool:
    return type(value) is bool


_IS_ANSWER: dict[str, Callable[[Any], bool]] = {
    "read": _is_text,
    "list": lambda paths: type(paths) is list and all(map(_is_c_string, paths)),
    "run": lambda pair: type(pair) is list and len(pair) == 2 and _is_text(pair[0]) and type(pair[1]) is int,
    "getenv": lambda value: value is None or _is_c_string(value),
    "variables": lambda names: type(names) is dict and all(map(_is_c_string, [*names, *names.values()])),
}


def _is_recording(answers: object) -> bool:
    return type(answers) is dict and all(
        type(by_subject) is dict and all(_is_answer(kind, answer) for answer in by_subject.values())
        for kind, by_subject in answers.items()
    )


def _is_answer(kind: str, answer: object) -> bool:
    if type(answer) is not dict:
        return False
    if "value" in answer:
        return _IS_ANSWER.get(kind, _is_flag)(answer["value"])
    return (
        kind in ("read", "list", "run")
        and type(answer.get("errno")) is int
        and _is_text(answer.get("strerror"))
    )
