"""The database and the stored files: what was received, what was found in it, and what is still to be done."""
