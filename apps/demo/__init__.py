"""The demo: a small swarm that rewrites SQL, measures it and learns from the results."""
