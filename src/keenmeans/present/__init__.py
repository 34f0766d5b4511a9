"""Summaries, plots and legends."""
