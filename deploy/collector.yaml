# Takes OTLP from the parts and from your publishers. Prometheus can scrape port 8889.
# Traces go to the collector's log until you put your tracing backend among their exporters.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 400}
  batch: {}

exporters:
  debug: {}
  prometheus: {endpoint: "0.0.0.0:8889"}

service:
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [debug]}
    metrics: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [prometheus]}
