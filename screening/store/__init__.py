"""The record of what was received, found and owed: tables, queries and files."""
