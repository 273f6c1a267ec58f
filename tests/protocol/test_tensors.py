import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from tritonclient.utils import serialize_byte_tensor

from sortline.core.errors import SortlineError
from sortline.protocol import stubs
from sortline.protocol.tensors import BYTES, DTYPES, decode_tensor, encode_tensor
from tests.support import ROOT

SEEDED = settings(derandomize=True, deadline=None, max_examples=60)


@SEEDED
@given(st.data(), st.sampled_from(sorted(DTYPES)))
def test_numeric_tensor_round_trips_through_binary_encoding(data, datatype):
    array = data.draw(arrays(DTYPES[datatype], st.integers(0, 9)))
    tensor = decode_tensor("x", datatype, [len(array), 1], array.tobytes())
    np.testing.assert_array_equal(np.frombuffer(encode_tensor(tensor), array.dtype), array)


@SEEDED
@given(st.lists(st.binary(), min_size=1))
def test_bytes_encoding_matches_tritonclient(elements):
    encoded = serialize_byte_tensor(np.array(elements, object)).item()
    tensor = decode_tensor("x", BYTES, [len(elements)], encoded)
    assert (tensor.values, encode_tensor(tensor)) == (elements, encoded)


@SEEDED
@given(
    st.sampled_from([BYTES, "FP32", "FP8"]),
    st.lists(st.integers(-2, 2**40), max_size=3),
    st.binary(),
)
def test_arbitrary_bytes_are_rejected_or_fully_consumed(datatype, shape, encoded):
    try:
        tensor = decode_tensor("x", datatype, shape, encoded)
    except SortlineError as error:
        assert error.status in (400, 413)
    else:
        assert len(encode_tensor(tensor)) == len(encoded)


def test_compiled_stubs_match_proto_files(tmp_path):
    pytest.importorskip("grpc_tools")
    files = sorted(file.name for file in (ROOT / "proto").glob("*.proto"))
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-o{tmp_path / 'set'}", *files]
    subprocess.run(command, cwd=ROOT / "proto", check=True)
    committed = Path(stubs.__file__).with_suffix(".binpb")
    assert (tmp_path / "set").read_bytes() == committed.read_bytes(), "run `make stubs`"
