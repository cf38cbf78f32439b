"""DICOM's own protocol, spoken by pynetdicom: verification, storage, storage commitment and queries."""
