"""Accounts, credentials and signing in."""
