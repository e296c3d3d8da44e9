"""The KB consumer: the one writer of the knowledge base, and what it answers."""
