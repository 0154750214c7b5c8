from tests.daemon.world import World


def test_a_change_to_a_file_that_a_route_includes_is_noticed_within_a_minute(tmp_path):
    (included := tmp_path / "limits").write_text("SET Limit 1\n")
    world = World(Cpu=f"include : {included}")
    assert all(world.has(world.routed()[1], Limit=1) for _ in range(3))
    included.write_text("SET Limit 2\n")
    world.settle(60)
    assert world.has(world.routed()[1], Limit=2)
