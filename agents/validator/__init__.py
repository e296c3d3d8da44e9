"""The validator: from proposals to verdicts."""
