from harness import outcomes

from lorebus.bus.connection import Bus
from lorebus.bus.home import Home


async def test_the_extractor_gives_the_record_of_every_structure_of_a_scope(system):
    system.learn(outcomes(1, approach="Canary") + outcomes(3, "failure", approach="big_bang"))
    system.learn(outcomes(1, scope="other", approach="canary"))
    async with Bus.connect(Home(system.home).login(system.url, "ada")) as bus:
        records = await bus.ask_all("extractor", "records", {"scope": "Deploy"})
        assert await bus.ask_all("extractor", "records", {"scope": "unknown"}) == []
    assert sorted(records, key=lambda record: record["structure"]) == [
        {"structure": "big_bang", "trials": 3, "rate": 0.0, "scope_rate": 0.25},
        {"structure": "canary", "trials": 1, "rate": 1.0, "scope_rate": 0.25},
    ]
