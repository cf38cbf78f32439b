"""Grading files and folders with no service: what `screening analyze` does."""
