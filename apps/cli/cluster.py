"""`cluster`: the files that a cluster of servers needs."""

from .session import group

app = group("Running on a cluster of NATS servers.")
