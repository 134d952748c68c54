from souveraine_cli.supervisor.child import restart_delay


def test_restarts_slow_down_until_a_child_runs_steadily():
    delays = [restart_delay(None, 0)]
    for _ in range(8):
        delays.append(restart_delay(delays[-1], 0.5))
    assert delays == [0, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5]
    assert restart_delay(5, 60) == 0
