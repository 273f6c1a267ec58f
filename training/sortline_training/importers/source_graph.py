"""The ONNX file to import: loading it, identifying its inputs and running it unmodified."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper

from sortline.core.box_types import Size
from sortline.core.errors import ErrorCode, SortlineError
from sortline.engine.executors import get_cpu_count
from sortline.engine.session import CPU, Outputs, Tensor

MAX_MODEL_BYTES = 2**31 - 2**24  # protobuf's limit, less the nodes that the wrapper adds
MIN_OPSET = 11  # the wrapper's operators have the same signature in every later opset
IMAGE_TYPES = {"float32", "float16", "float64", "uint8"}
# These inputs are filled with ones: no pixel is masked, and boxes are scaled to a 1×1 image.
MASK_INPUT, TARGET_SIZE_INPUT = "pixel_mask", "orig_target_sizes"
EXPECTED_INPUTS = (
    "one RGB image input, float or uint8, of shape [batch, 3, height, width] or "
    f"[batch, height, width, 3], and no other input except {MASK_INPUT} or {TARGET_SIZE_INPUT}"
)


class SourceGraph:
    """The ONNX model at `path`, with its external data loaded.

    Raises:
        SortlineError: The file is invalid or too large, or its inputs are not an image model's.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.model = path, _load_model(path)
        self.metadata = {entry.key: entry.value for entry in self.model.metadata_props}
        graph = self.model.graph
        weight_names = {tensor.name for tensor in graph.initializer}
        self.inputs = {info.name: info for info in graph.input if info.name not in weight_names}
        image_names = sorted(self.inputs.keys() - {MASK_INPUT, TARGET_SIZE_INPUT})
        if len(image_names) != 1:
            raise self.create_mismatch_error(EXPECTED_INPUTS)
        self.image_input = self.inputs[image_names[0]]
        shape = get_shape(self.image_input)
        if len(shape) != 4 or get_dtype(self.image_input).name not in IMAGE_TYPES:
            raise self.create_mismatch_error(EXPECTED_INPUTS)
        self.is_channels_last = shape[1] != 3 and shape[3] == 3
        if not self.is_channels_last and shape[1] not in (3, None):
            raise self.create_mismatch_error(EXPECTED_INPUTS)
        self.batch_size = shape[0]
        self.height, self.width = shape[1:3] if self.is_channels_last else shape[2:]

    def get_constant_input_shapes(self, size: Size) -> dict[str, list[int]]:
        """Return one sample's shape for each input other than the image, whose size is `size`."""
        default_shapes = {MASK_INPUT: [size[1], size[0]], TARGET_SIZE_INPUT: [2]}
        return {
            name: [
                declared or default
                for declared, default in zip(
                    get_shape(info)[1:], default_shapes[name], strict=False
                )
            ]
            for name, info in self.inputs.items()
            if name in default_shapes
        }

    def run(self, images: Tensor, mean: Sequence[float], std: Sequence[float]) -> Outputs:
        """Return the outputs that have a fixed shape per image, for the uint8 NHWC `images`."""
        dtype, batch_size = get_dtype(self.image_input), self.batch_size or 1
        image_count, height, width, _ = images.shape
        if dtype != np.uint8:
            images = (images / np.float32(255) - np.float32(mean)) / np.float32(std)
        images = (images if self.is_channels_last else images.transpose(0, 3, 1, 2)).astype(dtype)
        constant_inputs = {
            name: np.ones([batch_size, *shape], get_dtype(self.inputs[name]))
            for name, shape in self.get_constant_input_shapes((width, height)).items()
        }
        with translate_onnx_errors(
            f"{self.describe_signature()} It does not run on a {width}x{height} image (--size)"
        ):
            session = load_session(self.model)
            batches = (
                images.take(range(start, start + batch_size), axis=0, mode="wrap")
                for start in range(0, image_count, batch_size)
            )
            results = [
                session.run(None, {self.image_input.name: batch, **constant_inputs})
                for batch in batches
            ]
        return {
            output.name: np.concatenate(tensors)[:image_count]
            for output, *tensors in zip(session.get_outputs(), *results, strict=True)
            if all(
                isinstance(tensor, np.ndarray)
                and tensor.size
                and tensor.shape == (batch_size, *tensors[0].shape[1:])
                for tensor in tensors
            )
        }

    def get_producer_type(self, tensor_name: str) -> str:
        """Return the type of the last operator that changed the values of `tensor_name`."""
        for node in reversed(self.model.graph.node):
            if tensor_name in node.output:
                if node.op_type not in ("Identity", "Cast", "Reshape", "Flatten", "Squeeze"):
                    return str(node.op_type)
                tensor_name = node.input[0]
        return ""

    def describe_signature(self) -> str:
        """Return a sentence with the name, type and declared shape of each input and output."""
        inputs, outputs = (
            ", ".join(map(_describe_tensor, infos)) or "none"
            for infos in (self.inputs.values(), self.model.graph.output)
        )
        return f"{self.path.name} has the inputs {inputs} and the outputs {outputs}."

    def create_mismatch_error(self, expectation: str) -> SortlineError:
        """Return the error for a graph whose signature differs from `expectation`."""
        message = f"{self.describe_signature()} Expected {expectation}."
        return SortlineError(ErrorCode.INVALID_FILE, message)


def get_shape(info: onnx.ValueInfoProto) -> list[int | None]:
    """Return the declared shape of a tensor, with None for each dynamic axis."""
    dimensions = info.type.tensor_type.shape.dim
    return [axis.dim_value if axis.dim_value > 0 else None for axis in dimensions]


def get_dtype(info: onnx.ValueInfoProto) -> np.dtype:
    """Return the declared element type of a tensor, or `object` for a sequence or a map."""
    element_type = info.type.tensor_type.elem_type
    return helper.tensor_dtype_to_np_dtype(element_type) if element_type else np.dtype(object)


def get_opset(model: onnx.ModelProto) -> int:
    """Return the version of the default operator set of `model`."""
    versions = [opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")]
    return max(versions, default=0)


def load_session(model: onnx.ModelProto) -> ort.InferenceSession:
    """Return a CPU session that raises its errors without also logging them."""
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, get_cpu_count()
    return ort.InferenceSession(model.SerializeToString(), options, [CPU])


@contextmanager
def translate_onnx_errors(summary: str) -> Generator[None]:
    """Convert any exception into a `SortlineError` whose message starts with `summary`."""
    try:
        yield
    except Exception as error:  # those of onnx and ONNX Runtime have no common base class
        reason = " ".join(str(error).split()).rstrip(".")
        raise SortlineError(ErrorCode.INVALID_FILE, f"{summary}: {reason}.") from error


def _load_model(path: Path) -> onnx.ModelProto:
    _check_size(path, path.stat().st_size)
    with translate_onnx_errors(f"{path} is not an ONNX model"):
        model = onnx.load(path, "protobuf", load_external_data=False)
        if not model.graph.output:
            raise ValueError("it has no graph")
    with translate_onnx_errors(f"The external data of {path} cannot be read"):
        external_files = {
            path.parent / entry.value
            for tensor in model.graph.initializer
            for entry in tensor.external_data
            if entry.key == "location"
        }
        byte_count = sum(file.stat().st_size for file in {path, *external_files})
        if byte_count <= MAX_MODEL_BYTES:
            onnx.load_external_data_for_model(model, str(path.parent))
    _check_size(path, byte_count)
    if get_opset(model) < MIN_OPSET:
        with translate_onnx_errors(f"Export {path} with opset {MIN_OPSET} or later"):
            model = onnx.version_converter.convert_version(model, MIN_OPSET)
    model.ir_version = max(model.ir_version, 6)  # earlier ones list every weight as an input
    return model


def _check_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_MODEL_BYTES:
        message = (
            f"{path} has {byte_count // 2**20} MiB with its weights, and the limit is "
            f"{MAX_MODEL_BYTES // 2**20} MiB."
        )
        raise SortlineError(ErrorCode.INVALID_FILE, message)


def _describe_tensor(info: onnx.ValueInfoProto) -> str:
    shape = ", ".join(str(length or "?") for length in get_shape(info))
    return f"`{info.name}` ({get_dtype(info).name} [{shape}])"
