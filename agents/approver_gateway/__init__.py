"""The approver-gateway: from cases to notices, and from a human's words to decisions."""
