"""The input of `Predictor.predict`."""

from msgspec import Struct

from sortline.inputs.decode_cache import DecodeCache
from sortline.inputs.tables import Table, TableFile
from sortline.schemas.inference import NO_OPTIONS, InferenceOptions


class InferenceRequest(Struct, frozen=True):
    """Options and input data: `image` for a detector or classifier, `table` for a regressor."""

    image: bytes = b""
    options: InferenceOptions = NO_OPTIONS
    table: Table | TableFile = TableFile(b"")
    decode_cache: DecodeCache | None = None  # for `image`; not sent to a remote model
