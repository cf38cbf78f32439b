"""What happens next to each patient: the rules, their follow-ups and their letters."""
