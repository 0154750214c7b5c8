"""Sort more text than fits in memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from shunter.classad.strings import from_bytes, to_bytes
from shunter.diagnostics import ShunterError

_MEMORY_KILOBYTES = 32 << 10


class SortedTexts:
    """A store of strings by key, which yields them in byte order of key. Setting a key again replaces it.

    They are in a temporary SQLite database, which moves to a file in TMPDIR when it outgrows its cache.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript(
            f"PRAGMA page_size = 32768; PRAGMA cache_size = -{_MEMORY_KILOBYTES}; PRAGMA journal_mode = OFF;"
            "CREATE TABLE texts (key BLOB PRIMARY KEY, text BLOB)"
        )

    def __setitem__(self, key: str, text: str) -> None:
        self._database.execute("REPLACE INTO texts VALUES (?, ?)", (to_bytes(key), to_bytes(text)))

    def __iter__(self) -> Iterator[str]:
        """The stored strings, not their keys, in byte order of key."""
        return (from_bytes(text) for (text,) in self._database.execute("SELECT text FROM texts ORDER BY key"))


@contextmanager
def sorted_texts() -> Iterator[SortedTexts]:
    """Provide an empty `SortedTexts` for a `with` block, and delete its temporary database afterwards.

    Raises ShunterError if SQLite fails, as it does when the disk is full.
    """
    database = sqlite3.connect("")
    try:
        yield SortedTexts(database)
    except sqlite3.OperationalError as error:
        raise ShunterError(
            f"cannot sort on disk: {error}", help="set TMPDIR to a folder with more room"
        ) from None
    finally:
        database.close()
