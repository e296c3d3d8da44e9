"""A bare nats-py loop: whatever has arrived is one commit."""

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
            messages = await subscription.fetch(1)
            log.commit([line for message in messages for line in message.data.split(b"\n")])
            for message in messages:
                await message.ack()


asyncio.run(main(*sys.argv[1:]))
