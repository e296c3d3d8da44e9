"""Backups, restoring them, and finding out what is wrong with a home."""
