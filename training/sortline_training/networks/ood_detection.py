"""Out-of-distribution detection, which lets a classifier reject images unlike its data."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sortline_training.networks.classifier import ClassifierOutput

SHRINKAGE = 0.1  # of the covariance towards its diagonal, since features outnumber images
THRESHOLD_FACTOR = 1.3  # the rejection threshold over the 99th percentile of held-out distances


class FeatureSample(NamedTuple):
    """The features, log mean colours and class indices of training images, one per row."""

    features: Tensor
    log_colours: Tensor
    classes: Tensor


def compute_log_colour(images: Tensor) -> Tensor:
    """Return the log mean RGB of each NHWC image, in which exposure is an additive offset."""
    return (images.float().mean((1, 2)) + 4).log()


class MahalanobisDistance(nn.Module):
    """The Mahalanobis distance to the nearest class (Lee and others, 2018)."""

    whitening: Tensor
    centres: Tensor

    def __init__(self, rows: Tensor, classes: Tensor, unit: float = 1) -> None:
        super().__init__()
        unique_classes, class_indices = classes.unique(return_inverse=True)
        centres = torch.stack(
            [rows[class_indices == index].mean(0) for index in range(len(unique_classes))]
        )
        residuals = rows - centres[class_indices]
        deviation = residuals.std(0)
        deviation = deviation + 0.05 * deviation.mean() + 1e-6  # non-zero for dead channels
        eigenvalues, eigenvectors = torch.linalg.eigh(torch.cov((residuals / deviation).T.double()))
        whitening = (
            eigenvectors / ((1 - SHRINKAGE) * eigenvalues + SHRINKAGE).sqrt() / deviation[:, None]
        )
        self.register_buffer("whitening", whitening.float() / unit)
        self.register_buffer("centres", centres)

    def forward(self, rows: Tensor) -> Tensor:
        whitening = self.whitening.float()
        offsets = (rows.float() @ whitening)[:, None] - self.centres.float() @ whitening
        return offsets.square().mean(2).amin(1).sqrt()


class OodClassifier(nn.Module):
    """A classifier for export: returns scores, and a familiarity (a negated distance).

    Colour has a separate threshold. Among hundreds of features it would have negligible weight, and
    coal differs from stone in little else.
    """

    OUTPUTS = ("scores", "familiarity")
    MIN_FAMILIARITY = -1.0

    def __init__(
        self, network: nn.Module, reference: FeatureSample, held_out: FeatureSample
    ) -> None:
        """Set the thresholds from the distances of `held_out` to `reference`."""
        super().__init__()

        def fit_distance(reference_rows: Tensor, held_out_rows: Tensor) -> MahalanobisDistance:
            distances = MahalanobisDistance(reference_rows, reference.classes)(held_out_rows)
            threshold = THRESHOLD_FACTOR * distances.quantile(0.99).item()
            classes = torch.cat([reference.classes, held_out.classes])
            return MahalanobisDistance(
                torch.cat([reference_rows, held_out_rows]), classes, unit=threshold
            )

        self.network = network
        self.in_features = fit_distance(reference.features, held_out.features)
        self.in_tone = fit_distance(reference.log_colours, held_out.log_colours)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.score_output(self.network(images), images)

    def score_output(self, output: ClassifierOutput, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scores and the familiarity of `images`, given the network's `output`."""
        max_distance = torch.maximum(
            self.in_features(output.features), self.in_tone(compute_log_colour(images))
        )
        return output.logits.float().softmax(1), -max_distance
