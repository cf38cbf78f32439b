"""The pages that check the programme: its figures, its accuracy, and each camera's charts and threshold."""
