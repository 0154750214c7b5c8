import logging
import signal

import pytest

from shunter.daemon.service import SIGNALS


@pytest.fixture
def own_process(monkeypatch):
    """For a test that installs log handlers or signal handlers, as the daemon's process does."""
    logger, handlers = logging.getLogger("shunter"), {number: signal.getsignal(number) for number in SIGNALS}
    level = logger.level
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logging, "raiseExceptions", True)
    yield
    for handler in logger.handlers:
        handler.close()
    logger.setLevel(level)
    for number, handler in handlers.items():
        signal.signal(number, handler)
