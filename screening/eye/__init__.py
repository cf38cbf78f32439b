"""Outlines, measures and grades: pure geometry and rules."""
