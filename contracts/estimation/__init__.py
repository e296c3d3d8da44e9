"""Estimators as data: what they predict, how they are backtested, and how well they hold up."""
