"""Build the stored data and the inputs of a release's fixtures. See README.md."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tests.support import run_cli, start_server
from tests.training.synthetic_images import SMALL_YOLO, write_yolo_dataset

DRAWN_ORIGIN = "--origin=Simulated: pictures drawn by tests/compatibility/build_fixtures.py."
ADDED_ITEM = """\
items:
  traffic-cone:
    name: {en: traffic cone, zh: 交通锥}
    material: plastic
    category: recyclable
    prompts: [an orange traffic cone]
"""
# Graphs that are dropped to keep the fixtures small. The user's waste-item keeps only FP32.
DROPPED_GRAPHS = ["*/*/model.fp16.onnx", "waste-item/*/model.int8.onnx"]


def draw_water(seed, has_bottles):
    generator = np.random.default_rng(seed)
    ripples = generator.integers(-18, 18, (24, 6, 1)) + np.array([50, 105, 140])
    image = Image.fromarray(ripples.astype(np.uint8)).resize((224, 224), Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(image)
    for x, y in generator.integers(10, 140, (3 if has_bottles else 0, 2)).tolist():
        draw.rounded_rectangle((x, y, x + 56, y + 24), 8, "white", "grey")
        draw.rectangle((x + 56, y + 7, x + 68, y + 17), "red")
    return image


def draw_inputs(directory):
    directory.mkdir(parents=True)
    run_cli("sample", directory / "sample.jpg")
    draw_water(100, has_bottles=False).save(directory / "water.png")
    draw_water(101, has_bottles=True).save(directory / "bottles.png")
    shutil.copy(
        write_yolo_dataset(Path("new-bins"), 1, seed=1) / "images/0.png", directory / "disc.png"
    )

    cone = Image.new("RGB", (224, 224), "#dddddd")
    ImageDraw.Draw(cone).polygon([(112, 20), (60, 190), (164, 190)], "#ff6a00")
    ImageDraw.Draw(cone).polygon([(92, 86), (132, 86), (141, 116), (83, 116)], "white")
    ImageDraw.Draw(cone).rectangle((36, 190, 188, 204), "#e05500")
    cone.save(directory / "cone.png")

    # The shipped classifier does not label this image "sponge" without the correction.
    block = Image.new("RGB", (224, 224), "#dddddd")
    ImageDraw.Draw(block).regular_polygon((112, 112, 80), 5, fill="#7a2f9e", outline="black")
    block.save(directory / "corrected.png")

    for model in "cotton-moisture", "waste-composition":
        run_cli("simulate", model, directory / f"{model}.csv", "--count=5", "--seed=1")


def collect_corrections_and_results(inputs):
    with start_server("--feedback=corrections", "--results=results", "--drain=0") as server:

        def post_image(path, file_name, **query):
            image = (inputs / file_name).read_bytes()
            server.post(path, content=image, params=query).raise_for_status()

        post_image(
            "/v1/feedback", "corrected.png", item="sponge", predicted="drink-can", site="东门"
        )
        post_image("/v1/feedback", "sample.jpg", item="metal-food-can", box="40,40,260,340")
        for file_name, site, bin_name, day in [
            ("sample.jpg", "东门", "recyclable", 1),
            ("sample.jpg", "west-gate", "kitchen", 2),
            ("water.png", "west-gate", "other", 2),
        ]:
            taken_at = f"2026-05-0{day}T08:30:00+08:00"
            post_image("/v1/sort", file_name, site=site, bin=bin_name, taken_at=taken_at)
        server.process.terminate()  # flushes the results log
        server.process.wait()


def train_versions():
    def run_with_store(*arguments):
        print(run_cli(*arguments, "--store=store").stdout, flush=True)

    write_yolo_dataset(Path("bins"), 40)
    schedule = ["--epochs=20", "--set=batch=4", "--set=rate=0.005"]
    run_with_store(
        "train",
        "waste-detector",
        "--name=gate-2",
        "--data=bins",
        DRAWN_ORIGIN,
        *SMALL_YOLO,
        *schedule,
    )

    for label in "plain_water", "plastic_bottle":
        Path("river", label).mkdir(parents=True)
        for seed in range(15):
            draw_water(seed, label != "plain_water").save(f"river/{label}/{seed}.png")
    run_with_store("train", "water-surface", "--data=river", DRAWN_ORIGIN)
    run_with_store("models", "promote", "water-surface", "1", "--force")

    Path("items.yaml").write_text(ADDED_ITEM, "utf-8")
    run_with_store(
        "train", "waste-item", "--data=corrections", "--catalogue=items.yaml", DRAWN_ORIGIN
    )
    run_with_store("models", "promote", "waste-item", "1")

    for model in "cotton-moisture", "waste-composition":
        run_cli("simulate", model, f"{model}.csv", "--count=80")
        run_with_store("train", model, f"--data={model}.csv", "--epochs=200")


def drop_graphs(store):
    for pattern in DROPPED_GRAPHS:
        for graph in store.glob(pattern):
            manifest_path = graph.with_name("manifest.json")
            manifest = json.loads(manifest_path.read_bytes())
            del manifest["files"][graph.name]
            manifest_path.write_text(json.dumps(manifest, ensure_ascii=False, indent=1), "utf-8")
            graph.unlink()


def main(output_directory):
    """Write the fixtures to `output_directory`, and intermediate files to the current one."""
    draw_inputs(output_directory / "inputs")
    collect_corrections_and_results(output_directory / "inputs")
    train_versions()
    for name in "store", "corrections", "results":
        shutil.copytree(name, output_directory / name)
    drop_graphs(output_directory / "store")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
