"""The SQL domain: features, detection, ranking, artifact checks and measuring."""
