"""Letters to patients and their doctors: which may be printed, what they say, and printing them."""
