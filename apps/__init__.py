"""Programs: the command line and its supervisor."""
