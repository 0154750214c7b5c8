import pytest

from shunter.classad.eval.context import Context
from shunter.daemon.job import HELD, REMOVED, RUNNING, status
from shunter.daemon.policy import Policy
from tests.daemon.world import START, World, ad, config_of

SYSTEM = """
SYSTEM_PERIODIC_HOLD_NAMES = Big
SYSTEM_PERIODIC_HOLD_Big = Size > 5
SYSTEM_PERIODIC_HOLD_Big_REASON = strcat("size ", Size)
SYSTEM_PERIODIC_HOLD_Big_SUBCODE = 7
SYSTEM_PERIODIC_HOLD = $(no such macro)
SYSTEM_PERIODIC_REMOVE = Size > 50
"""


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("Size = 1", None),
        ("PeriodicHold = undefined", None),
        ("PeriodicHold = Loop\nLoop = PeriodicHold", None),
        ("Size = 6", (HELD, "size 6", 26, 7)),
        (
            "Size = 60\nJobStatus = 5",
            (REMOVED, "The system macro SYSTEM_PERIODIC_REMOVE expression 'Size > 50'"),
        ),
        ("Size = 60\nJobStatus = 4", None),
        (
            "PeriodicHold = 1 < 2",
            (HELD, "The job attribute PeriodicHold expression '1 < 2' evaluated to TRUE", 3, 0),
        ),
        ('PeriodicHold = 1\nPeriodicHoldReason = "mine"\nPeriodicHoldSubCode = 2', (HELD, "mine", 3, 2)),
        ("PeriodicRemove = true", (REMOVED, "The job attribute PeriodicRemove")),
        ("TimerRemove = 999", (REMOVED, "The job attribute TimerRemove")),
        ("TimerRemove = 1001", None),
        ('TimerRemove = "soon"', (HELD, "The job attribute TimerRemove", 5, 0)),
        (
            "AllowedJobDuration = 100\nShadowBday = 900",
            (HELD, "The job exceeded allowed job duration", 46, 0),
        ),
        ("AllowedJobDuration = 101\nShadowBday = 900", None),
    ],
)
def test_verdicts(job, expected):
    source = ad(f"JobStatus = 2\n{job}")
    change = Policy(config_of(SYSTEM), Context(clock=lambda: 1000)).verdict("1.0", source, 1000)
    if expected is None:
        assert change is None
        return
    after, (new_status, reason, *codes) = source.edited(change.edits), expected
    assert status(after) == new_status
    assert after.string("HoldReason" if new_status == HELD else "RemoveReason").startswith(reason)
    assert [after.integer(name) for name in ("HoldReasonCode", "HoldReasonSubCode") if name in after] == codes


def test_policy_holds_a_running_job_when_its_time_comes():
    world = World()
    job, copy = world.routed(f"PeriodicHold = time() > {START + 100}")
    world.set(copy, JobStatus=RUNNING)
    world.settle(61)
    assert world.status(job) == RUNNING
    world.settle(61)
    assert (world.status(job), world.status(copy), world.events(job)) == (HELD, REMOVED, [1, 12, 4])
