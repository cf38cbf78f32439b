"""Orders for photographs: taking them, listing them for cameras and the front desk, and linking them to studies."""
