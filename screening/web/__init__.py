"""The worklist and its API."""
