"""Who a patient is: matching studies to records, and correcting, merging and erasing those records."""
