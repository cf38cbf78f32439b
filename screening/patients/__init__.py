"""Whose photograph it is: matching studies to records, correcting, merging and erasing those, and withdrawals."""
