"""Routing heuristics as data: which model a task goes to, and when to change that."""
