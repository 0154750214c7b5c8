import pytest

from tests.match.pools import judge, partitionable, static, with_gpus
from tests.match.test_verdicts import NEW_GPU, POLICY

ONE_EACH = "requirements = !member(MY.User, TARGET.ChildRemoteUser)"
GUARDED = "requirements = TARGET.DynamicSlot || !member(MY.User, TARGET.ChildRemoteUser)"
THREE_EACH = (
    "requirements = TARGET.PartitionableSlot && "
    '!regexp(strcat("(<", MY.User, ">.*){3}"), strcat("<", join("><", TARGET.ChildRemoteUser), ">"))'
)
HALF_A_LIMIT = 'concurrency_limits_expr = strcat("io_", TARGET.Machine, ":", 2308032 / 2)'
NO_LEFTOVERS = "requirements = TARGET.PartitionableSlot && TARGET.LastSlotName =?= undefined"


@pytest.mark.parametrize(
    ("commands", "slots", "copies", "leaks"),
    [
        ("", [partitionable()], 8, None),
        ("request_cpus = 3", [partitionable(users=["bob"])], 2, None),
        ("request_memory = 4000", [partitionable()], 3, None),
        ("request_memory = 3968", [partitionable()], 4, None),
        ("request_disk = 40000000", [partitionable()], 2, None),
        ("request_memory = TARGET.Memory", [partitionable()], 1, None),
        ("request_cpus = 3", [partitionable(Requirements="true", Cpus=7)], 2, None),
        ("", [partitionable(Requirements="true")], 8, None),
        ("", [static(), static(), static(State='"Claimed"')], 2, None),
        ("request_gpus = 1", [with_gpus("node1", [7.0, 8.0, 8.0])], 3, None),
        (NEW_GPU, [with_gpus("node1", [8.0, 7.0, 8.0])], 2, None),
        (ONE_EACH, [partitionable(users=["bob"])], 1, False),
        (GUARDED, [partitionable()], 1, True),
        (THREE_EACH, [partitionable()], 3, False),
        (THREE_EACH, [partitionable(users=["alice", "bob"])], 2, False),
        (THREE_EACH, [partitionable(), partitionable()], 6, False),
        (ONE_EACH, [partitionable(**POLICY)], 4, False),
        (HALF_A_LIMIT, [partitionable()], 8, None),
        (f"{HALF_A_LIMIT}\n{NO_LEFTOVERS}", [partitionable(), partitionable()], 2, None),
    ],
)
def test_copies_on_a_machine(commands, slots, copies, leaks):
    found = judge(commands, *slots).copies
    assert (found.landings, found.leaks) == ((("node1", copies),), leaks)


def test_a_newer_schedd_obeys_a_limit_expression_on_leftovers():
    assert judge(HALF_A_LIMIT, partitionable(), version=(24, 7, 3)).copies.landings == (("node1", 2),)


def test_a_machine_that_has_its_share_is_busy():
    assert judge(ONE_EACH, partitionable(users=["alice"])).verdict == "busy"


def test_a_large_pool_shows_its_roomiest_machines():
    copies = judge("request_cpus = 4", *(partitionable(f"n{cpus}", cpus) for cpus in range(1, 31))).copies
    assert copies.machines == 27
    assert copies.landings[:4] == (("n30", 7), ("n29", 7), ("n28", 7), ("n27", 6))
    assert len(copies.landings) == 10
