"""The networks, their export to TorchScript, and the two places they run."""
