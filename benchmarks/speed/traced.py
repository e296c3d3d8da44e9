"""Throughput with 1% of traces exported, beside the same with no `OTEL_*` variable set."""

import asyncio
import os
import subprocess
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from lorebus.contracts.access import LEDGER, PARTS

from . import workload
from .figures import Figure, in_turns
from .system import System, clean_environment, feed

SAMPLING = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.01"}


def measure(scale: float) -> list[Figure]:
    def rate(count: int, settle: bool, env: dict[str, str]) -> float:
        with System(PARTS if settle else [LEDGER], env=env) as system:
            argv = [sys.executable, "-m", __name__, system.home, str(count), str(settle)]
            return count / float(subprocess.check_output(argv, env=clean_environment() | env))

    figures = []
    for end, count in (("receipt", 30_000), ("settled knowledge", 5000)):
        side = partial(rate, int(count * scale), end != "receipt")
        with _collector() as (url, received):
            sampling = SAMPLING | {"OTEL_EXPORTER_OTLP_ENDPOINT": url}
            traced, untraced = in_turns(partial(side, sampling), partial(side, {}))
        if not any(b"lorebus-ledger" in spans for spans in received):
            raise RuntimeError("the ledger exported no span; try a larger --scale")
        name = f"Tracing at 1%, to {end}"
        figures.append(Figure(name, traced, "no tracing", untraced, "/s", at_least=0.9))
    return figures


@contextmanager
def _collector() -> Generator[tuple[str, list[bytes]]]:
    received: list[bytes] = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response_only(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


def _publish(home: str, count: str, settle: str) -> None:
    """A program that records each outcome in a trace of its own."""
    if "OTEL_EXPORTER_OTLP_ENDPOINT" in os.environ:
        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)
    tracer, outcomes = trace.get_tracer("swarm"), workload.ready(int(count))

    def each_in_a_span() -> Iterator[dict]:
        for outcome in outcomes:
            with tracer.start_as_current_span("attempt"):
                yield outcome

    print(asyncio.run(feed(Path(home), each_in_a_span(), settle=settle == "True")))


if __name__ == "__main__":
    _publish(*sys.argv[1:])
