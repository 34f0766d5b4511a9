"""Rows against fixed centres, for fit and predict alike."""
