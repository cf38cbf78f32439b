"""One module for each page or group of addresses. The queries are in the package above."""
