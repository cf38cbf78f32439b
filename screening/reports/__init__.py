"""A study's result as the objects that clinics read: SEG, SR, summary picture, PDF and HL7."""
