"""Rebuilds the versions that ship with Sortline.

Usage: python -m sortline_training.shipped DATA_DIRECTORY [MODEL]...
"""

import logging
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sortline.artifacts.store import SHIPPED_DIRECTORY, ModelStore
from sortline.core.yaml_loader import read_yaml
from sortline_training.detection.labels import LabelPlan
from sortline_training.families import FAMILIES, import_component
from sortline_training.model_card import format_scores
from sortline_training.pipeline import TrainingConfig, train_model

log = logging.getLogger("sortline_training")

BOX_DATASET_CREDITS = {
    "taco": "TACO, by Pedro F. Proença, Pedro Simões and contributors (arXiv:2003.06975). Labels "
    "CC BY 4.0; photos under Creative Commons licences, or ODbL © OpenLitterMap & Contributors.",
    "garbage-classification-3": "By material-identification on Roboflow Universe, declared "
    "CC BY 4.0 by its uploader. Some photos carry stock watermarks.",
    "medicine-boxes": "Labelled by the Roboflow user apurv, CC BY 4.0. Mostly on one black table.",
    "belt-farwest": "waste-temporary, by derick-john-uivii on Roboflow Universe, CC BY 4.0. One "
    "hour of one plant's belt, with boxes on cans, jugs and bottles only.",
    "river-bottles": "Plastic-Bottles-Dataset, labelled by m0-n on GitHub, public domain. Boxes on "
    "floating bottles only.",
    "bags-malta": "Photographed and labelled by University of Malta students (ARI3129), CC BY 4.0.",
    "bags-hopper": "Labelled by Woosong University students, CC BY 4.0.",
    "batteries": "By garbage-detection-nalan on Roboflow Universe, declared CC BY 4.0 by its "
    "uploader. Shop photos.",
    "overflow-cn": "By project-shb1t on Roboflow Universe, declared CC BY 4.0 by its uploader. Web "
    "and news photos, many of them watermarked.",
}
# It has a higher AP than the default version, and more false alarms.
OPT_IN_VERSIONS = {("station-detector", "builtin-2")}
LABEL_PLAN_DIRECTORY = Path(__file__).with_name("shipped_labels")
WATER_BANK_CREDIT = (
    f"Crops of photos from {BOX_DATASET_CREDITS['taco']} The classes bottle and garbage follow "
    "TACO's boxes; the other classes are model-labelled."
)
SPECTRA_CREDIT = (
    "from reflectances in the USGS Digital Spectral Library splib06a (Clark and others, 2007) and "
    "camera curves in rawtoaces-data (Academy Software Foundation, Apache-2.0)"
)


def create_training_config(
    model: str, data_directory: Path, temp_directory: Path
) -> TrainingConfig:
    """Return the configuration of the newest shipped version of `model`.

    A released version never changes: to ship a new one, raise its number here.
    """

    def simulate_data(
        name: str, count: int | None = None, seed: int = 0, spectra: Path | None = None
    ) -> Path:
        import_component(str(FAMILIES[model].simulator))(
            temp_directory / name, count, seed, spectra
        )
        return temp_directory / name

    def create_box_config(names: Sequence[str], version: str, **settings: object) -> TrainingConfig:
        paths, origins = (
            [data_directory / name for name in names],
            [BOX_DATASET_CREDITS[name] for name in names],
        )
        return TrainingConfig(model, paths, origins, settings=settings, version=version)

    origin = f"Simulated by sortline simulate {model}"
    match model:
        case "waste-detector":
            plan = LABEL_PLAN_DIRECTORY / f"{model}.yaml"
            names = list(read_yaml(plan, LabelPlan).sets)
            settings = {"epochs": 4, "size": 384, "one_class": True, "start": "builtin-1"}
            return create_box_config(names, "builtin-2", labels=plan, **settings)
        case "station-detector":
            plan = LABEL_PLAN_DIRECTORY / f"{model}.yaml"
            names = list(read_yaml(plan, LabelPlan).sets)
            settings = {"epochs": 3, "size": 512, "start": "builtin-1"}
            return create_box_config(names, "builtin-2", labels=plan, **settings)
        case "waste-item":
            return create_box_config(
                [name for name in BOX_DATASET_CREDITS if name != "overflow-cn"],
                "builtin-3",
                refit=True,
                start="builtin-1",
                sample_size=1200,
                partly_labelled="belt-farwest,bags-malta,bags-hopper,river-bottles",
            )
        case "water-surface":
            return TrainingConfig(
                model, [data_directory / "water-bank"], [WATER_BANK_CREDIT], version="builtin-1"
            )
        case "aggregate-grade":
            return TrainingConfig(
                model,
                [simulate_data("piles")],
                [f"{origin}."],
                settings={"steps": 100},
                version="demo",
            )
        case "waste-composition":
            rigs = [
                simulate_data("rig-measured.csv", 500, 0, data_directory / "spectra"),
                simulate_data("rig-synthetic.csv", 500, 1),
            ]
            return TrainingConfig(
                model,
                rigs,
                [f"{origin}, {SPECTRA_CREDIT}.", f"{origin}, from synthetic spectra."],
                version="demo",
            )
        case "cotton-moisture":
            return TrainingConfig(
                model, [simulate_data("meter.csv")], [f"{origin}."], version="demo"
            )
    sys.exit(f"The models are: {', '.join(FAMILIES)}.")


def ship_model(config: TrainingConfig, temp_directory: Path) -> None:
    """Train into a store in `temp_directory`, and copy the version into the package."""
    manifest = train_model(config, ModelStore(str(temp_directory))).manifest
    shutil.rmtree(SHIPPED_DIRECTORY / manifest.name / manifest.version, ignore_errors=True)
    shutil.copytree(
        temp_directory / manifest.name, SHIPPED_DIRECTORY / manifest.name, dirs_exist_ok=True
    )
    if manifest.trained_on == "real" and (manifest.name, manifest.version) not in OPT_IN_VERSIONS:
        ModelStore(str(SHIPPED_DIRECTORY)).set_default(manifest.name, manifest.version)
    for name, scores in manifest.scores.items():
        log.info("%s on %s: %s", manifest.name, name, format_scores(scores))


def main(data_directory: Path, models: list[str]) -> None:
    for model in models or FAMILIES:
        with tempfile.TemporaryDirectory() as temp_directory:
            ship_model(
                create_training_config(model, data_directory, Path(temp_directory)),
                Path(temp_directory) / "store",
            )


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    main(Path(sys.argv[1]), sys.argv[2:])
