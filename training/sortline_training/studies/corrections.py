"""Measures how ten corrections of one item change accuracy on that item and on others.

Usage:
    python -m sortline_training.studies.corrections measure DATA_DIRECTORY
    python -m sortline_training.studies.corrections statistics DATA_DIRECTORY
    python -m sortline_training.studies.corrections typical DATA_DIRECTORY
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from operator import contains
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer
from numpy.typing import NDArray

from sortline.artifacts import hub
from sortline.artifacts.store import ModelStore
from sortline.core.box_types import Box
from sortline.core.boxes import compute_areas, compute_intersections
from sortline.engine.session import Graph, run_graph
from sortline.inference.tasks.crops import extract_crops
from sortline.inputs.images import Pixels, SourceImage
from sortline.sorting.catalogue import load_shipped_catalogue
from sortline.sorting.category_resolver import CategoryResolver
from sortline.sorting.crop_classification import MIN_WASTE_PROBABILITY
from sortline.sorting.rules import DEFAULT_CITY, load_cities
from sortline_training.datasets.boxes import LabelledImage, read_box_dataset
from sortline_training.datasets.class_items import get_accepted_labels, resolve_class_items
from sortline_training.datasets.dataset import Dataset, ReadOptions
from sortline_training.embeddings import Embeddings, embed_image
from sortline_training.networks.exemplar_cache import MEAN_EMBEDDING_FILE
from sortline_training.networks.item_head import ItemHead
from sortline_training.networks.item_prototypes import save_statistics
from sortline_training.networks.siglip import SIZE, WEIGHTS
from sortline_training.networks.siglip_fast import Int8VisionTower
from sortline_training.recipe import TrainingRun
from sortline_training.recipes.items_crops import CropSettings, embed_crops

# (model version, dataset, class in that dataset, corrected item)
CASES = (
    ("builtin-1", "bags-malta", "bag", "closed-bag"),
    ("builtin-3", "bags-malta", "bag", "closed-bag"),
    ("builtin-3", "overflow-cn", "heap", "mixed-waste"),
    ("builtin-3", "belt-farwest", "milk_jug", "milk-jug"),
    ("builtin-3", "taco", "Cigarette", "cigarette-butt"),
)
CONTROL_SETS = ("taco", "garbage-classification-3", "belt-farwest")
ORDINARY_SETS = (*CONTROL_SETS, "medicine-boxes", "river-bottles", "batteries")
CORRECTION_COUNT, POOL_SIZE, DRAW_COUNT = 10, 20, 10
TEST_COUNT = 100  # maximum number of validation objects per dataset
MIN_BOX_SIDE = 6
BACKGROUND = "bare ground"

app, catalogue = typer.Typer(), load_shipped_catalogue()


class LabelledBox(NamedTuple):
    """A labelled box in an image file."""

    path: Path
    box: Box
    name: str

    def load_crop(self) -> Pixels:
        """Return the crop as the item classifier receives it in serving."""
        image = SourceImage(self.path.read_bytes())
        return extract_crops(image, image.clip_box(None), [image.clip_box(self.box)], SIZE)[0]


@cache
def _load_int8_session() -> Any:
    tower = Int8VisionTower()
    graph = tower.build_model({"embedding": tower.embedding}).SerializeToString()
    return Graph(graph, hub.ensure_weights(WEIGHTS).parent).load("CPUExecutionProvider")


def embed_with_int8(pixels: Pixels) -> Embeddings:
    """Return the embedding of `pixels` from the INT8 tower, which is served on CPUs."""
    embedding: Embeddings = run_graph(_load_int8_session(), pixels[None])["embedding"][0]
    return embedding


def list_labelled_boxes(
    images: Sequence[LabelledImage], dataset: Dataset[LabelledImage]
) -> list[LabelledBox]:
    """Return the objects whose class is informative, shuffled with a fixed seed."""
    classes = dataset.classes
    is_informative = [
        get_accepted_labels(name, catalogue, dataset.name).is_informative for name in classes
    ]
    boxes = [
        LabelledBox(image.path, tuple(row[:4]), classes[int(row[4])])
        for image in images
        for row in image.ground_truth.tolist()
        if is_informative[int(row[4])] and compute_areas(row[:4])[0] >= MIN_BOX_SIDE**2
    ]
    return [boxes[index] for index in np.random.default_rng(0).permutation(len(boxes))]


def sample_background_boxes(images: Sequence[LabelledImage]) -> Iterator[LabelledBox]:
    """Yield at most one random square per image that overlaps no labelled box."""
    rng = np.random.default_rng(0)
    for image in images:
        side = rng.uniform(0.03, 0.2) * min(image.size)
        x, y = (rng.random(2) * (np.array(image.size) - side)).tolist()
        if not compute_intersections(
            box := (x, y, x + side, y + side), image.ground_truth[:, :4]
        ).any():
            yield LabelledBox(image.path, box, BACKGROUND)


def classify_crops(head: ItemHead, embeddings: Embeddings) -> NDArray[np.str_]:
    """Return the item that sorting reports for each crop, or `BACKGROUND` if it is not waste."""
    resolver, labels = CategoryResolver(catalogue, load_cities()[DEFAULT_CITY]), head.prompts.labels
    rows = head.compute_scores(embeddings).tolist()
    predictions = (resolver.resolve_scores(dict(zip(labels, row, strict=True))) for row in rows)
    return np.array(
        [
            prediction.key if prediction.waste_probability >= MIN_WASTE_PROBABILITY else BACKGROUND
            for prediction in predictions
        ]
    )


def find_misclassified(
    head: ItemHead, candidates: Sequence[LabelledBox], item: str
) -> Iterator[LabelledBox]:
    """Yield the `candidates` that `head` does not classify as `item`, at most one per image."""
    for labelled_box in {candidate.path: candidate for candidate in candidates}.values():
        if classify_crops(head, embed_with_int8(labelled_box.load_crop())[None])[0] != item:
            yield labelled_box


@app.command("measure")
def measure_corrections(data: Path) -> None:
    """Print the accuracy before and after the corrections, averaged over random draws."""
    read_dataset = cache(lambda name: read_box_dataset(data / name, ReadOptions()))

    def list_objects(
        dataset_name: str, split: str, class_name: str | None = None
    ) -> list[LabelledBox]:
        objects = list_labelled_boxes(
            getattr(read_dataset(dataset_name), split), read_dataset(dataset_name)
        )
        return [labelled_box for labelled_box in objects if class_name in (None, labelled_box.name)]

    def embed_objects(objects: Sequence[LabelledBox]) -> Embeddings:
        return np.array([embed_with_int8(labelled_box.load_crop()) for labelled_box in objects])

    control_objects = list(islice(sample_background_boxes(read_dataset("taco").val), TEST_COUNT))
    accepted_items = [frozenset([BACKGROUND])] * len(control_objects)
    for dataset_name in CONTROL_SETS:
        objects = list_objects(dataset_name, "val")[:TEST_COUNT]
        control_objects += objects
        accepted_items += [
            resolve_class_items(labelled_box.name, catalogue, dataset_name)
            for labelled_box in objects
        ]
    control_embeddings, rng = embed_objects(control_objects), np.random.default_rng(0)

    for version, dataset_name, class_name, item in CASES:
        head = ItemHead.from_catalogue(catalogue, ModelStore().open("waste-item", version))
        misclassified = find_misclassified(
            head, list_objects(dataset_name, "train", class_name), item
        )
        pool = [
            embed_image(labelled_box.load_crop())
            for labelled_box in islice(misclassified, POOL_SIZE)
        ]
        label_masks = np.tile(np.isin(head.prompts.labels, item), (CORRECTION_COUNT, 1)).astype(
            np.float32
        )
        draws = (rng.choice(pool, CORRECTION_COUNT, replace=False) for _ in range(DRAW_COUNT))
        heads = [head, *(head.add_exemplars(draw, label_masks) for draw in draws)]

        targets = embed_objects(list_objects(dataset_name, "val", class_name)[:TEST_COUNT])
        is_target_correct = np.array(
            [classify_crops(variant, targets) == item for variant in heads]
        )
        control_items = (classify_crops(variant, control_embeddings) for variant in heads)
        is_correct = np.array(
            [list(map(contains, accepted_items, items, strict=True)) for items in control_items]
        )
        is_control_correct = is_correct[:, [item not in items for items in accepted_items]]
        cells = [
            f"{flags.shape[1]} | {flags[0].mean():.1%} → {flags[1:].mean():.1%}"
            for flags in (is_target_correct, is_control_correct)
        ]
        print(f"| {version} | {dataset_name} | {item} | {' | '.join(cells)} |", flush=True)


@app.command("statistics")
def write_statistics(data: Path) -> None:
    """Rewrite the covariance of ordinary crops, excluding bags so that they remain a test case."""
    datasets = [read_box_dataset(data / name, ReadOptions()) for name in ORDINARY_SETS]
    settings = CropSettings(partly_labelled="belt-farwest,river-bottles", sample_size=1200)
    crops = embed_crops(TrainingRun(datasets, 0, data, None), catalogue, settings, augment=True)
    save_statistics(crops.embeddings)


@app.command("typical")
def write_mean_embedding(data: Path) -> None:
    """Rewrite the mean embedding of litter, from 200 of TACO's training objects."""
    taco = read_box_dataset(data / "taco", ReadOptions())
    sample = list_labelled_boxes(taco.train, taco)[:200]
    np.save(
        MEAN_EMBEDDING_FILE,
        np.mean([embed_image(labelled_box.load_crop()) for labelled_box in sample], 0),
    )


if __name__ == "__main__":
    app()
