"""Selects the crops for which the item classifier must run the full tower after the draft tower."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sortline.sorting.catalogue import Catalogue
from sortline.sorting.rules import DEFAULT_CITY, load_cities
from sortline_training.networks.siglip_draft import DraftVisionTower
from sortline_training.networks.siglip_fast import Floats

MIN_GROUP_PROBABILITY = np.float32(0.9)  # of one category and material
# On a sorting belt, both towers are rarely that confident, and they are equally accurate on
# containers. A belt score is about 0.5 for a crop of a belt, and 0.1 for any other.
MIN_BELT_SCORE = np.float32(0.3)
MAX_UNUSUAL_PROBABILITY = np.float32(0.5)  # on a belt, of the items that are not known recyclables
# The limit on the hazardous probability rises linearly between these belt scores. A hazardous item
# lowers the belt score of its crop.
BELT_SCORE_RANGE, HAZARD_LIMIT_RANGE = (0.24, 0.6), (0.01, 0.1)
MAX_EXEMPLAR_SIMILARITY = np.float32(0.4)


@dataclass(frozen=True)
class EscalationGate:
    """Masks over a catalogue's labels, by their category in a photo under the national rules."""

    groups: Floats  # labels × groups: one group per category and material, and one for non-waste
    hazardous: Floats
    recyclable: Floats
    waste: Floats

    @classmethod
    def from_catalogue(cls, catalogue: Catalogue) -> Self:
        """Return the gate for the labels of `catalogue`."""
        city = load_cities()[DEFAULT_CITY]
        classes = {
            key: (str(city.resolve_image_rule(catalogue, key).category), item.material)
            for key, item in catalogue.items.items()
        }
        rows = np.array([classes.get(key, ("", "")) for key in catalogue.entries])
        groups, categories = (rows[:, None] == np.unique(rows, axis=0)).all(2), rows[:, 0]
        masks = groups, categories == "hazardous", categories == "recyclable", categories != ""
        return cls(*(mask.astype(np.float32) for mask in masks))

    def add_nodes(
        self, tower: DraftVisionTower, scores: str, unseen: Floats, exemplar_similarity: str | None
    ) -> str:
        """Add the nodes that select the rows to escalate, and return the name of their mask.

        Args:
            tower: The draft tower.
            scores: The head's probabilities for the draft embeddings.
            unseen: 1 for each label that has too few training crops.
            exemplar_similarity: The similarity to each corrected crop, if the head has any.
        """
        op, belt_score = tower.add_op, tower.add_belt_score()

        def add_row_max(x: str) -> str:
            return op("ReduceMax", x, np.array([1]), keepdims=0)

        unusual = (self.waste - self.hazardous) * (1 - self.recyclable * (1 - unseen))
        is_uncertain = op(
            "Less", add_row_max(op("MatMul", scores, self.groups)), MIN_GROUP_PROBABILITY
        )
        is_off_belt = op("Less", belt_score, MIN_BELT_SCORE)
        is_unusual = op("Greater", op("MatMul", scores, unusual), MAX_UNUSUAL_PROBABILITY)
        row_mask = op("And", is_uncertain, op("Or", is_off_belt, is_unusual))

        slope, intercept = np.polyfit(BELT_SCORE_RANGE, HAZARD_LIMIT_RANGE, 1).astype(np.float32)
        hazard_limit = op(
            "Clip",
            op("Add", op("Mul", belt_score, slope), intercept),
            *np.array(HAZARD_LIMIT_RANGE, np.float32),
        )
        may_be_hazardous = op("Greater", op("MatMul", scores, self.hazardous), hazard_limit)
        row_mask = op("Or", row_mask, may_be_hazardous)
        if exemplar_similarity is None:
            return row_mask
        # A draft embedding is too imprecise to identify the object of a correction.
        is_similar = op("Greater", add_row_max(exemplar_similarity), MAX_EXEMPLAR_SIMILARITY)
        return op("Or", row_mask, is_similar)
