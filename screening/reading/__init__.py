"""What readers do with a study: signing and amending it, reading it a second time, and withdrawing a photograph."""
