"""Glaucoma screening from fundus photographs. An aid to screening, not a cleared medical device."""
