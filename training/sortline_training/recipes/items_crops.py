"""The training crops of waste-item: their embeddings and accepted labels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from rich.console import Console
from rich.progress import track

from sortline.core.errors import ErrorCode, SortlineError
from sortline.sorting.catalogue import Catalogue
from sortline_training.datasets.boxes import LabelledImage
from sortline_training.datasets.class_items import resolve_class_items
from sortline_training.datasets.crop_augmentation import CropAugmenter
from sortline_training.datasets.crops import BACKGROUND_LABEL, Crop, sample_crops
from sortline_training.datasets.dataset import Dataset
from sortline_training.datasets.item_images import PartlyLabelledImage
from sortline_training.datasets.splits import split_samples
from sortline_training.embeddings import Embeddings, embed_image
from sortline_training.networks.siglip import SIZE
from sortline_training.recipe import RecipeSettings, TrainingRun

Mask = NDArray[np.bool_]


class CropSettings(RecipeSettings):
    """Settings that select the crops."""

    partly_labelled: str = Field(
        "", description="The data sets, with commas between, that leave some waste without a box."
    )
    sample_size: int | None = Field(
        None, gt=0, description="Use at most this many images of each set, and one crop of each."
    )


class Crops(NamedTuple):
    """Embedded crops, one per row."""

    embeddings: Embeddings
    allowed: Mask  # crops × labels: the labels compatible with each crop's class
    held_out: Mask
    kinds: NDArray[np.str_]

    def select_rows(self, mask: Mask) -> Crops:
        """Return the rows where `mask` is true."""
        return Crops(
            self.embeddings[mask], self.allowed[mask], self.held_out[mask], self.kinds[mask]
        )


class LabelledCrop(NamedTuple):
    crop: Crop
    allowed: Mask  # the labels compatible with the crop's class
    is_held_out: bool
    dataset_name: str


class LabelMasks:
    """Maps the crops of one dataset to the catalogue labels that they may have."""

    def __init__(self, dataset: Dataset[LabelledImage], catalogue: Catalogue) -> None:
        labels = list(catalogue.entries)
        hazardous = [key for key, item in catalogue.items.items() if item.category == "hazardous"]
        self._hazardous = np.isin(labels, hazardous)
        self._not_waste = np.isin(labels, list(catalogue.not_waste))
        self._by_class = np.array(
            [
                np.isin(labels, list(resolve_class_items(name, catalogue, dataset.name)))
                for name in dataset.classes
            ]
        )
        self._is_hazardous_class = ~(self._by_class & ~self._hazardous).any(1)

    def has_hazardous_item(self, image: LabelledImage) -> bool:
        """Return whether `image` has a box of a class whose labels are all hazardous."""
        return bool(self._is_hazardous_class[image.ground_truth[:, 4].astype(int)].any())

    def get_allowed(self, crop: Crop) -> Mask:
        """Return the mask of labels that `crop` may have."""
        if crop.kind == "unlabelled":  # an object of a dataset class would have a box
            return np.asarray(~self._by_class.any(0) & ~self._hazardous)
        if crop.label == BACKGROUND_LABEL:
            return self._not_waste
        if crop.kind == "tile" and not self._is_hazardous_class[crop.label]:
            # Labels of the background objects are as valid as that of the pasted object.
            return np.asarray(self._by_class[crop.label] | ~(self._hazardous | self._not_waste))
        return np.asarray(self._by_class[crop.label])


def embed_crops(
    run: TrainingRun[LabelledImage], catalogue: Catalogue, settings: CropSettings, augment: bool
) -> Crops:
    """Embed the crops of `generate_crops`.

    Raises:
        SortlineError: If `partly_labelled` names an unknown dataset, or there are no crops.
    """
    rows = [
        (embed_image(crop.view), allowed, is_held_out, crop.kind)
        for crop, allowed, is_held_out, _ in generate_crops(run, catalogue, settings, augment)
    ]
    if not rows:
        raise SortlineError(
            ErrorCode.TOO_LITTLE_DATA, "The data has no box large enough for training."
        )
    return Crops(*map(np.array, zip(*rows, strict=True)))


def generate_crops(
    run: TrainingRun[LabelledImage], catalogue: Catalogue, settings: CropSettings, augment: bool
) -> Iterator[LabelledCrop]:
    """Yield the crops of `run`. With `augment`, add those of `CropAugmenter`."""
    partial_names = {name.strip() for name in settings.partly_labelled.split(",")} - {""}
    names = [dataset.name for dataset in run.datasets]
    if unknown := sorted(partial_names - set(names)):
        message = f"partly_labelled names {unknown[0]!r}. The datasets are: {', '.join(names)}."
        raise SortlineError(ErrorCode.INVALID_PARAMETER, message)

    masked_datasets = [(dataset, LabelMasks(dataset, catalogue)) for dataset in run.datasets]
    pools = [
        [image for image in dataset.train if not masks.has_hazardous_item(image)]
        for dataset, masks in masked_datasets
    ]
    augmenter = CropAugmenter(pools, SIZE, run.seed)

    def select_crops(image: LabelledImage, masks: LabelMasks, is_partial: bool) -> list[Crop]:
        rng = np.random.default_rng([run.seed, int(image.digest[:8], 16)])
        crops = [
            crop
            for crop in sample_crops(image, SIZE, rng)
            if crop.kind == "object" or not is_partial
        ]
        is_hazardous = masks.has_hazardous_item(image)
        if augment and not isinstance(image, PartlyLabelledImage):
            crops += augmenter.generate_crops(image, is_hazardous, is_partial)
        if settings.sample_size and crops:
            crops = [crops[rng.integers(len(crops))]]
        # An unlabelled hazardous object must not become a background example.
        return [
            crop
            for crop in crops
            if not (augment and is_hazardous and crop.label == BACKGROUND_LABEL)
        ]

    held_out = set(split_samples(run.samples, 0.3)[1])
    images = [
        (image, masks, dataset.name)
        for dataset, masks in masked_datasets
        for image in _sample_images(dataset.train, settings.sample_size)
    ]
    for image, masks, name in track(images, "Crops", console=Console(stderr=True)):
        for crop in select_crops(image, masks, name in partial_names):
            yield LabelledCrop(crop, masks.get_allowed(crop), image in held_out, name)


def _sample_images(images: Sequence[LabelledImage], count: int | None) -> Sequence[LabelledImage]:
    return sorted(images, key=lambda image: image.digest)[:count] if count else images
