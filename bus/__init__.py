"""NATS: connections, requests, the follower runner and the embedded server."""
