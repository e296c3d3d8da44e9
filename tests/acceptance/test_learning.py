from harness import outcomes


def test_three_successes_on_three_intents_make_a_pattern(system):
    system.learn(outcomes(2, approach="blue_green"))
    assert system.names() == []
    system.learn(outcomes(1, start=2, approach="blue_green"))
    assert system.names() == ["blue_green"]
