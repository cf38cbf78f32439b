"""`screening demo`: a camera, the service and a PACS on one machine."""
