"""How well the programme works: its figures, the watch on its cameras, the training export and trying new weights."""
