"""From a photograph's pixels to its assessment."""
