"""The `default` recipe for the water's surface: a SigLIP 2 prompt head, fitted to the images."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field
from rich.console import Console
from rich.progress import track

from sortline.schemas.manifest import ClassifySpec
from sortline_training.datasets.image_folder import ClassImage
from sortline_training.datasets.splits import split_samples
from sortline_training.datasets.water_classes import (
    LitterClassNames,
    load_water_classes,
    normalize_class_name,
    select_litter_labels,
)
from sortline_training.embeddings import Embeddings, embed_image, embed_prompts
from sortline_training.networks import siglip
from sortline_training.networks.prompt_head import PromptHead
from sortline_training.networks.water_head import (
    FamiliarityScorer,
    compute_class_centroids,
    fit_head,
)
from sortline_training.recipe import RecipeSettings, TrainingResult, TrainingRun


class Settings(RecipeSettings):
    penalty: float = Field(3e-4, gt=0, description="L2 penalty on the change to the prompts.")
    litter: LitterClassNames = None


def train(run: TrainingRun[ClassImage], settings: Settings) -> TrainingResult:
    """Fit the head and the familiarity threshold. The embedding cache acts as a checkpoint."""
    fit_images, held_out_images = split_samples(run.samples, 0.3, salt="familiarity")
    true_labels = [image.label for image in [*fit_images, *held_out_images]]
    prompts = get_class_prompts(sorted(set(true_labels)))
    litter = select_litter_labels(list(prompts), settings.litter)
    embeddings = _embed_images([*fit_images, *held_out_images])
    head = fit_head(
        PromptHead.from_prompts(prompts), embeddings, true_labels, litter, settings.penalty
    )
    familiarity = FamiliarityScorer(
        centroids=compute_class_centroids(embeddings, true_labels),
        threshold=_compute_similarity_threshold(embeddings, true_labels, len(fit_images)),
        prompts=embed_prompts([prompt for _, prompt in head.rows]),
        negative_prompts=embed_prompts(load_water_classes().elsewhere),
    )
    limitations = [
        "It classifies close views. For a wide frame with distant litter, ask for `tiles`.",
        "`litter` can be trusted more than the label: kinds of water shade into each other.",
    ]
    if unseen_labels := [label for label in prompts if label not in true_labels]:
        limitations.append(
            f"It had no photos of {', '.join(unseen_labels)}, and goes by prompts alone there."
        )
    return TrainingResult(
        spec=ClassifySpec(
            labels=head.labels,
            size=siglip.SIZE,
            min_familiarity=familiarity.threshold,
            litter_labels=litter,
        ),
        graphs=head.build_graphs(lambda tower: {"familiarity": familiarity.add_nodes(tower)}),
        description="A head on SigLIP 2 (Google, Apache-2.0), started from prompts for each class "
        f"and fitted to the photos. These count as litter: {', '.join(litter)}.",
        limitations=limitations,
        hub_weights=siglip.WEIGHTS,
    )


def get_class_prompts(class_names: Sequence[str]) -> dict[str, list[str]]:
    """Return the prompts for each of `class_names`, and for the paper's classes that they omit."""
    table = load_water_classes()
    matches = {class_name: table.find_class(class_name) for class_name in class_names}
    return {
        class_name: water_class.prompts
        if water_class
        else [normalize_class_name(class_name), f"{normalize_class_name(class_name)} on the water"]
        for class_name, water_class in matches.items()
    } | {
        name: water_class.prompts
        for name, water_class in table.classes.items()
        if water_class.always and water_class not in matches.values()
    }


def _embed_images(images: Sequence[ClassImage]) -> Embeddings:
    progress = track(images, "Embedding", console=Console(stderr=True))
    return np.array([embed_image(np.asarray(image.load_image(siglip.SIZE))) for image in progress])


def _compute_similarity_threshold(
    embeddings: Embeddings, true_labels: Sequence[str], fit_count: int
) -> float:
    """Return the 5th percentile of the held-out embeddings' similarity to the nearest centroid.

    The centroids come from the first `fit_count` embeddings, and the rest are held out.
    """
    centroids = compute_class_centroids(embeddings[:fit_count], true_labels[:fit_count])
    held_out = embeddings[fit_count:] if fit_count < len(embeddings) else embeddings
    return float(np.quantile((held_out @ centroids.T).max(1), 0.05))
