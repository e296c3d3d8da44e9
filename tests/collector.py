"""An OTLP receiver on loopback, which keeps the spans and the latest metrics that it is sent."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


@dataclass
class Span:
    service: str
    name: str
    trace: str
    id: str
    parent: str
    links: list[str]
    attributes: dict


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.spans, self.metrics, self.received = {}, {}, b""
        self.variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
            "OTEL_METRIC_EXPORT_INTERVAL": "300",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def find(self, service, name):
        return [s for s in [*self.spans.values()] if (s.service, s.name) == (service, name)]

    def path_to(self, span):
        """A span and those above it, from the top, as far as they have arrived."""
        above = self.spans.get(span.parent)
        return [*(self.path_to(above) if above else []), span]

    def metric(self, name, **attributes):
        wanted = {f"lorebus.{key}": value for key, value in attributes.items()}
        return self.metrics.get((name, frozenset(wanted.items())))

    def take_traces(self, body):
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            service = _plain(resource.resource.attributes)["service.name"]
            for span in (span for scope in resource.scope_spans for span in scope.spans):
                ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
                links = [link.span_id.hex() for link in span.links]
                self.spans[ids[1]] = Span(service, span.name, *ids, links, _plain(span.attributes))

    def take_metrics(self, body):
        for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics:
            for metric in (metric for scope in resource.scope_metrics for metric in scope.metrics):
                for point in getattr(metric, metric.WhichOneof("data")).data_points:
                    key = metric.name, frozenset(_plain(point.attributes).items())
                    self.metrics[key] = getattr(point, point.WhichOneof("value"))


def _plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received += body
        getattr(self.server, f"take_{self.path.removeprefix('/v1/')}")(body)
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
