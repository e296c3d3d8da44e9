"""A bare nats-py loop: one commit for each packed message."""

import asyncio
import sys
from contextlib import suppress

import nats
from log import Log


async def main(url: str, expected: str) -> None:
    log, stream = Log(int(expected)), (await nats.connect(url)).jetstream()
    await stream.add_stream(name="PEER", subjects=["outcomes"])
    subscription = await stream.pull_subscribe("outcomes", "log")
    print("ready", flush=True)
    while True:
        with suppress(TimeoutError):
            (message,) = await subscription.fetch()
            log.commit(message.data.split(b"\n"))
            await message.ack()


asyncio.run(main(*sys.argv[1:]))
