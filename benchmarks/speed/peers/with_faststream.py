"""A FastStream subscriber on JetStream: one commit for each message, or for each batch of 500."""

import asyncio
import sys

from faststream import FastStream
from faststream.nats import JStream, NatsBroker, NatsMessage, PullSub
from log import Log

url, expected, mode = sys.argv[1:]
log, broker = Log(int(expected)), NatsBroker(url, logger=None)
app = FastStream(broker, logger=None)
batched = mode == "batch"


async def undecoded(message: NatsMessage) -> bytes | list[bytes]:
    """The log parses each record, so FastStream need not."""
    return message.body


@broker.subscriber(
    "outcomes",
    stream=JStream("PEER"),
    durable="log",
    pull_sub=PullSub(500, batch=batched, timeout=0.05),  # or the last batch waits 5 s to fill
    decoder=undecoded,
)
async def store(body) -> None:
    log.commit(body if batched else [body])


@app.after_startup
def ready() -> None:
    print("ready", flush=True)


asyncio.run(app.run())
