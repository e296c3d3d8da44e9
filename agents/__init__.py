"""The six agents. Each knows only what arrived over NATS."""
