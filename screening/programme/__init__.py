"""How well the screening programme works: its figures, and the export of signed studies for training."""
