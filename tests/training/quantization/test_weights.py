import pytest
import torch

from sortline_training.quantization.weights import ConvLayer


@pytest.fixture(autouse=True)
def _fixed_seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("kernel_size", "stride", "pixel_count"), [(3, 2, 4), (7, 1, 4), (7, 1, 2)]
)
def test_packed_layer_matches_original_output(kernel_size, stride, pixel_count):
    def pack_pixels(inputs):
        return inputs.unflatten(3, (-1, pixel_count)).permute(0, 4, 1, 2, 3).flatten(1, 2)

    layer = ConvLayer(torch.randn(5, 3, kernel_size, kernel_size), torch.randn(5), stride)
    inputs = torch.randn(2, 3, 9, 16)
    torch.testing.assert_close(
        layer.pack_pixels(pixel_count)(pack_pixels(inputs)),
        pack_pixels(layer(inputs)),
        atol=1e-4,
        rtol=0,
    )


def test_gptq_halves_rounding_error_without_int16_saturation():
    inputs = 100 + 30 * torch.randn(8, 1, 20, 20) + torch.randn(8, 32, 20, 20)
    layer = ConvLayer(torch.rand(400, 32, 1, 1) + 1, torch.randn(400))
    quantized, output_scales = layer.quantize_weights(inputs, torch.ones(32))
    assert quantized.weight.view(400, -1, 2).sum(2).abs().max() <= 128

    nearest = ConvLayer(
        (layer.weight / output_scales.view(-1, 1, 1, 1)).round(), layer.bias / output_scales
    )
    gptq_error, nearest_error = (
        variant(inputs) * output_scales.view(-1, 1, 1) - layer(inputs)
        for variant in (quantized, nearest)
    )
    assert gptq_error.std() < nearest_error.std((0, 2, 3)).mean() / 2
