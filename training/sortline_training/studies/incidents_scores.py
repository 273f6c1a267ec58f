"""The table from which the station rules' score factors are chosen, on training images only.

For each multiple of station-detector's default score, it counts the simulated scenes in which one
undisturbed frame reaches that score.

Usage: python -m sortline_training.studies.incidents_scores DATA_DIRECTORY
"""

import asyncio
import math
import sys
from collections import defaultdict
from pathlib import Path
from typing import cast

from sortline.artifacts.store import ModelStore
from sortline.cameras.frame import Frame
from sortline.cameras.rules.evaluator import CameraEvaluator
from sortline.cameras.rules.interfaces import EventOpened, Inference
from sortline.inference.local_model import LocalModel
from sortline.schemas.manifest import DetectSpec
from sortline_training.studies.incidents import RULES, START_TIME, CachedDetector
from sortline_training.studies.incidents_videos import (
    compose_clean_videos,
    compose_incident_videos,
    read_image_pool,
)

FACTORS = [0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.8, 2]
INCIDENT_COUNT, CLEAN_COUNT, SEED = 120, 240, 1


async def main(data_directory: Path) -> None:
    model = LocalModel(ModelStore().open("station-detector"), max_queue_seconds=math.inf)
    default_score = cast(DetectSpec, model.manifest.spec).min_score
    settings = {"for_seconds": 0, "min_score": FACTORS[0] * default_score}
    rules = [rule.model_copy(update=settings) for rule in RULES]
    pool, scores_by_row = read_image_pool(data_directory, "train"), defaultdict(list)
    for videos in (
        compose_incident_videos(pool, INCIDENT_COUNT, SEED),
        compose_clean_videos(pool, CLEAN_COUNT, SEED),
    ):
        for video in videos:
            evaluator = CameraEvaluator(rules, {}, cast(Inference, CachedDetector(model, {}, "")))
            frame = Frame.from_image(video.incident_image, START_TIME)
            scores = {
                transition.type: max(box.score for box in transition.boxes)
                for transition in await evaluator.evaluate_frame(frame)
                if isinstance(transition, EventOpened)
            }
            for rule_type in [video.rule_type] if video.rule_type else [r.type for r in rules]:
                row_name = f"{rule_type}, {'incident' if video.rule_type else 'clean'}"
                scores_by_row[row_name].append(scores.get(rule_type, 0))

    print(f"| Factor | Scenes | {' | '.join(map(str, FACTORS))} |\n|{'---|' * (len(FACTORS) + 2)}")
    for row_name, row_scores in sorted(scores_by_row.items()):
        counts = [sum(score >= f * default_score for score in row_scores) for f in FACTORS]
        print(f"| {row_name} | {len(row_scores)} | {' | '.join(map(str, counts))} |")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
