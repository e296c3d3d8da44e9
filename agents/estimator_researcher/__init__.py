"""The agent that proposes better estimators and routing heuristics."""
