"""Speed, measured beside the peers in one run. docs/benchmarks.md gives each row's method."""
