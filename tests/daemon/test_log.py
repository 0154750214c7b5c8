import logging
import os
import syslog
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.daemon.accounts import current_account
from shunter.daemon.log import LogSettings, Rotation, log_as_configured, one_line
from tests.daemon.world import config_of

pytestmark = pytest.mark.usefixtures("own_process")
log = logging.getLogger("shunter.daemon")


@pytest.fixture
def system_log(monkeypatch):
    lines = []
    monkeypatch.setattr(syslog, "syslog", lambda priority, text: lines.append((priority, text)))
    return lines


def start_log(settings):
    log_as_configured(LogSettings.read(config_of(settings)), current_account())


@given(st.text(st.characters(exclude_categories=())))
def test_no_text_breaks_a_log_line(text):
    assert one_line(text).isprintable()


@pytest.mark.parametrize(
    ("text", "rotation"),
    [
        ("0", Rotation()),
        ("64000", Rotation(size=64000)),
        ("2 Kb", Rotation(size=2048)),
        ("1.5M", Rotation(size=3 << 19)),
        ("3 mb", Rotation(size=3 << 20)),
        ("3 MiB", Rotation(size=3 << 20)),
        ("3m", Rotation(period=180)),
        ("3 Min", Rotation(period=180)),
        ("30 sec", Rotation(period=30)),
        ("12 Hours", Rotation(period=43200)),
        ("1d", Rotation(period=86400)),
        ("2 weeks", Rotation(period=14 * 86400)),
    ],
)
@pytest.mark.parametrize("name", ["MAX_JOB_ROUTER_LOG", "MAX_DEFAULT_LOG"])
def test_sizes_and_times(name, text, rotation):
    settings = LogSettings.read(config_of(f"{name} = {text}"))
    assert (settings.rotation, settings.findings) == (rotation, [])


def test_bad_settings_give_way_to_the_defaults():
    bad = "MAX_JOB_ROUTER_LOG = daily\nMAX_NUM_JOB_ROUTER_LOG = many\nLOG_TO_SYSLOG = perhaps\n"
    settings = LogSettings.read(
        config_of(f"{bad}JOB_ROUTER_DEBUG = $(A)\nA = $(JOB_ROUTER_DEBUG)\nLOG = /log")
    )
    assert settings[:4] == LogSettings.read(config_of("LOG = /log"))[:4]
    assert [finding.severity for finding in settings.findings] == ["warning"] * 4


def test_the_log_rotates_by_size_under_htcondors_names(tmp_path):
    start_log(f"LOG = {tmp_path}\nMAX_JOB_ROUTER_LOG = 1 Kb")
    for number in range(100):
        log.info("job %d: %s", number, "a\nb")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["JobRouterLog", "JobRouterLog.old"]
    assert (tmp_path / "JobRouterLog").read_text().endswith(" job 99: a\\nb\n")
    assert 1024 <= (tmp_path / "JobRouterLog.old").stat().st_size < 1100


def test_the_log_rotates_by_time_and_keeps_the_newest(tmp_path):
    start_log(f"LOG = {tmp_path}\nMAX_JOB_ROUTER_LOG = 1000 weeks\nMAX_NUM_JOB_ROUTER_LOG = 2")
    (tmp_path / "JobRouterLog.notes").touch()
    (tmp_path / "JobRouterLog.19000101T000000").touch()
    period = 1000 * 7 * 86400
    for number in range(2):
        log.info("period %d", number)
        log.info("period %d again", number)
        os.utime(tmp_path / "JobRouterLog", (0, number * period + 5))
    log.info("now")
    old = [f"JobRouterLog.{time.strftime('%Y%m%dT%H%M%S', time.localtime(n * period))}" for n in range(2)]
    assert sorted(os.listdir(tmp_path)) == ["JobRouterLog", *old, "JobRouterLog.notes"]
    assert (tmp_path / old[1]).read_text().count("period 1") == 2
    assert (tmp_path / "JobRouterLog").read_text().count("\n") == 1


@pytest.mark.parametrize("setting", ["JOB_ROUTER_LOG = SYSLOG", "LOG_TO_SYSLOG = true"])
def test_syslog(tmp_path, system_log, setting):
    start_log(f"LOG = {tmp_path}\n{setting}")
    log.info("a\nb")
    log.error("c")
    daemon = syslog.LOG_DAEMON
    assert system_log == [(daemon | syslog.LOG_INFO, "a\\nb"), (daemon | syslog.LOG_ERR, "ERROR: c")]
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("target", "cause"),
    [("/dev/full", "No space left on device"), ("no/folder", "No such file or directory")],
)
def test_a_log_that_cannot_be_written_gives_one_message(tmp_path, capsys, system_log, target, cause):
    path = tmp_path / "JobRouterLog"
    path.symlink_to(target)
    start_log(f"LOG = {tmp_path}")
    for number in range(5):
        log.info("job %d", number)
    message = f"cannot write the log {path}: {cause}; routing goes on"
    assert capsys.readouterr().err == f"{message}\n"
    assert [text for _, text in system_log] == [message]
    path.unlink()
    log.info("job 5")
    assert "5 messages could not be written" in path.read_text()
    assert path.read_text().endswith(" job 5\n")


def test_a_deleted_log_is_made_again(tmp_path):
    start_log(f"LOG = {tmp_path}")
    log.info("one")
    (tmp_path / "JobRouterLog").unlink()
    log.info("two")
    assert (tmp_path / "JobRouterLog").read_text().endswith(" two\n")
