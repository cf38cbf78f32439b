"""From a DICOM file or a picture to a photograph's pixels."""
