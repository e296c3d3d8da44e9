"""The curator: from evidence to proposals."""
