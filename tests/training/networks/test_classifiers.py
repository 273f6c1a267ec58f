import numpy as np
import pytest
import torch
from torch.nn import functional as F

from sortline_training.networks.caffenet import ALPHA, CaffeNet, LocalResponseNorm
from sortline_training.networks.graders import FourChannelGrader
from sortline_training.networks.prompt_head import PromptHead
from sortline_training.networks.water_head import fit_head


def test_plain_caffenet_matches_reference_parameter_count():
    with torch.device("meta"):
        network = CaffeNet(1000, improved=False)
    assert sum(parameter.numel() for parameter in network.parameters()) == 60_965_224


def test_improved_caffenet_has_9x9_kernel_398_channels_and_inception():
    with torch.device("meta"):
        network = CaffeNet(5, improved=True).eval()
        assert network(torch.zeros(2, 256, 256, 3)).logits.shape == (2, 5)
    assert network.conv1[0].kernel_size == (9, 9)
    assert network.conv3[0].out_channels == network.conv4[0].out_channels == 398
    assert network.conv4[0].in_channels == 512


def test_local_response_norm_matches_pytorch():
    x = 3 * torch.rand(2, 9, 4, 4)
    torch.testing.assert_close(LocalResponseNorm(9)(x), F.local_response_norm(x, 5, ALPHA))


def test_four_channel_grader_adds_grey_channel_and_halves_resolution():
    network, captured = FourChannelGrader(6).eval(), []
    network.reduce.register_forward_hook(
        lambda _, inputs, output: captured.extend([inputs[0], output])
    )
    network(torch.randint(256, (1, 64, 64, 3), dtype=torch.uint8))
    red, green, blue, grey = captured[0][0]
    torch.testing.assert_close(grey, 0.299 * red + 0.587 * green + 0.114 * blue)
    assert captured[1].shape[2:] == (32, 32)


def test_fit_head_corrects_prompts_and_preserves_label_without_images():
    rng, axes = np.random.default_rng(0), np.eye(16, dtype=np.float32)

    def sample_embeddings(axis):
        """Return embeddings that share a dominant component, as real ones do."""
        rows = 2 * axes[0] + axes[axis] + 0.1 * rng.standard_normal((30, 16), np.float32)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    # The garbage prompt matches ripple embeddings better than the ripple prompt does.
    weights = np.array([8 * axes[1] + 4 * axes[2], 2 * axes[2], 10 * axes[3]])
    rows = [("garbage", ""), ("ripple", ""), ("bridge", "")]
    head = PromptHead(rows, weights, np.zeros(3, np.float32))
    assert (head.compute_scores(sample_embeddings(2)).argmax(1) == 0).all()

    true_labels = ["garbage"] * 30 + ["ripple"] * 30
    fitted_head = fit_head(
        head,
        np.vstack([sample_embeddings(1), sample_embeddings(2)]),
        true_labels,
        ["garbage"],
        3e-4,
    )
    for label in range(3):
        assert fitted_head.compute_scores(sample_embeddings(label + 1))[
            :, label
        ].mean() == pytest.approx(1, abs=0.1)
