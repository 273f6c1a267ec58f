"""The recipe for waste-item: a SigLIP 2 head from the catalogue, adapted on labelled crops."""

import logging
from pathlib import Path
from typing import cast

import numpy as np
from pydantic import Field

from sortline.artifacts import hub
from sortline.artifacts.store import SHIPPED_DIRECTORY, ModelStore
from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.yaml_loader import read_yaml
from sortline.engine.cuda import check_agreement
from sortline.engine.session import Graph, run_graph
from sortline.inference.tasks.base import create_example_image
from sortline.schemas.manifest import ClassifySpec
from sortline.sorting.catalogue import Catalogue, load_shipped_catalogue
from sortline_training.datasets.boxes import LabelledImage
from sortline_training.datasets.crops import select_main_objects
from sortline_training.embeddings import embed_image
from sortline_training.networks import siglip
from sortline_training.networks.item_head import ItemHead
from sortline_training.recipe import TrainingResult, TrainingRun
from sortline_training.recipes.items_crops import CropSettings, embed_crops
from sortline_training.recipes.items_refit import refit_head

log = logging.getLogger(__name__)

MAX_EXEMPLAR_COUNT = 5000  # per run; fitting is quadratic in the exemplar count


class Settings(CropSettings):
    catalogue: Path | None = None
    refit: bool = Field(False, description="Fit the whole head to the data, which must be broad.")
    fresh: bool = Field(False, description="Refit without inheriting from the default version.")
    start: str | None = Field(None, description="A shipped version to start from, not the default.")


def train(run: TrainingRun[LabelledImage], settings: Settings) -> TrainingResult:
    """Extend the parent version with the catalogue, and with exemplars or a refitted adapter."""
    parent = run.default_version
    if settings.fresh:
        parent = None
    elif settings.start:
        parent = ModelStore(str(SHIPPED_DIRECTORY)).open("waste-item", settings.start)
    parent_entries = cast(ClassifySpec, parent.manifest.spec).catalogue if parent else {}
    user_entries = read_yaml(settings.catalogue, Catalogue) if settings.catalogue else Catalogue()
    additions = Catalogue.model_validate(parent_entries).merge_entries(user_entries)
    catalogue = load_shipped_catalogue().merge_entries(additions)
    catalogue.check_consistency()

    head = ItemHead.from_catalogue(catalogue, parent, changed_labels=user_entries.entries)
    if run.datasets and (settings.refit or settings.fresh):
        categories = [str(getattr(entry, "category", "")) for entry in catalogue.entries.values()]
        crops = embed_crops(run, catalogue, settings, augment=True)
        head = refit_head(head, crops, np.array(categories)).refit_cache()
    elif run.datasets:
        head = _cache_corrections(head, run, catalogue, settings)

    graphs = head.build_graphs()
    example = create_example_image(siglip.SIZE)
    expected = {"scores": head.compute_scores(embed_image(example[0])[None])}
    for graph in graphs["fp32"], graphs["fp16"]:
        serving_graph = Graph(graph.SerializeToString(), hub.ensure_weights(siglip.WEIGHTS).parent)
        check_agreement(run_graph(serving_graph.load("CPUExecutionProvider"), example), expected)
    exemplar_count = len(head.cache.embeddings)
    cache_description = (
        f" It also remembers {exemplar_count} corrected crops." if exemplar_count else ""
    )
    return TrainingResult(
        spec=ClassifySpec(
            labels=head.prompts.labels,
            size=siglip.SIZE,
            catalogue=additions.model_dump(exclude_defaults=True),
        ),
        graphs=graphs,
        hub_weights=siglip.WEIGHTS,
        parent_version=parent,
        description=f"SigLIP 2 ({siglip.WEIGHTS.repo}, Apache-2.0), with a head made from "
        f"the prompts of {len(catalogue.items)} items and {len(catalogue.not_waste)} things that "
        f"are not waste, and corrected on labelled crops.{cache_description}",
        limitations=[
            "Most items have no labelled crops. They rest on prompts alone, and are not measured.",
            "A photo shows neither a battery's chemistry nor what a closed container holds.",
            "Its belt photos come from one plant, and its battery photos are product shots.",
            "Objects under about 30 pixels across are often left unsure or taken for the ground.",
            "On a CPU, a distilled first stage names most crops of a belt, and more often calls "
            "paper and film there recyclable.",
        ],
    )


def _cache_corrections(
    head: ItemHead, run: TrainingRun[LabelledImage], catalogue: Catalogue, settings: Settings
) -> ItemHead:
    if sum(len(select_main_objects(image)) for image in run.samples) > MAX_EXEMPLAR_COUNT:
        message = f"A run caches at most {MAX_EXEMPLAR_COUNT} objects. For more, --set refit=true."
        raise SortlineError(ErrorCode.TOO_MUCH_DATA, message)
    crops = embed_crops(run, catalogue, settings, augment=False)
    corrected_head = head.add_exemplars(crops.embeddings, crops.allowed.astype(np.float32))
    is_correct, was_correct = (
        (crops.allowed * variant.compute_scores(crops.embeddings)).sum(1) > 0.5
        for variant in (corrected_head, head)
    )
    log.info(
        "Correct with a score above 0.5: %d of %d crops (previously %d).",
        is_correct.sum(),
        len(is_correct),
        was_correct.sum(),
    )
    return corrected_head
