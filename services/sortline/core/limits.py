"""Every limit on a client's input. docs/api.md lists them for users."""

MAX_HEADER_BYTES = 64 * 2**10
MAX_BODY_BYTES = 32 * 2**20
MAX_JSON_REQUEST_BYTES = 2**20  # a review, or a result to audit
MAX_PIXELS = 120_000_000
MAX_ITEMS = 200
MAX_TILES_PER_SIDE = 12

MAX_ROWS = 250_000
MAX_COLUMNS = 16_384  # as in Excel
MAX_CELLS = 5_000_000
MAX_CSV_ROW_CHARACTERS = 2**20
MAX_XLSX_BYTES = 128 * 2**20  # uncompressed
MAX_JSON_CONTAINERS = 1_000_000  # arrays and objects in one document
MAX_JSON_OBJECT_VALUES = 50_000  # at any depth, in a document that is one object

# For each process, over all requests.
MAX_BUFFERED_BYTES = 512 * 2**20  # request bodies
MAX_DECODING_BYTES = 768 * 2**20  # images and tables while they are decoded
MAX_DECODE_CACHE_BYTES = 96 * 2**20  # decoded images between the stages of their sorts
