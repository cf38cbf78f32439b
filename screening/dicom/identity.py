"""How the service names itself, on the wire and in the objects that it writes."""

MANUFACTURER = "Glaucoma Screening"
MODEL_NAME = "glaucoma-screening"
IMPLEMENTATION_UID = "2.25.188416213407652359142708571693026480217"
IMPLEMENTATION_VERSION = "SCREENING_0.3"
PRIVATE_SCHEME = "99GLAUCOMA"
