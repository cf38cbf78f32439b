"""DICOM on the wire: listening, sending and querying."""
