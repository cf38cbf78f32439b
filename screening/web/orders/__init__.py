"""The front desk's orders: the day's list, entering one, uploading many, and a patient's address."""
