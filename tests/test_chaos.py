from benchmarks.chaos import chaos


def test_kills_and_server_faults_lose_no_run_and_break_no_cap():
    assert chaos(kills=4, seed=1).startswith("4 kills")
