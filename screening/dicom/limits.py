"""The limits on an instance's size. Real cameras reach 25 megapixels, one frame and a few hundred attributes."""

MEBIBYTE = 2**20

MAX_INSTANCE_BYTES = 256 * MEBIBYTE
MAX_PIXELS = 64_000_000
MAX_FRAMES = 64
MAX_NESTING = 32
MAX_ATTRIBUTES = 50_000
MAX_HEADER_BYTES = 1 * MEBIBYTE
MAX_PDU_BYTES = 1 * MEBIBYTE
