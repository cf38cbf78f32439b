"""What readers do with a study: signing it, amending it and reading it a second time."""
