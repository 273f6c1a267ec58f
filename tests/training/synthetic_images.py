"""Synthetic images with boxes, and the environment of training runs on them."""

import numpy as np
from huggingface_hub.constants import HF_HOME
from PIL import Image, ImageDraw

COLOURS = {"易拉罐": "red", "饮料瓶": "blue"}
SIDE = 96
SMALL_YOLO = ["--recipe=paper", "--set=size=64", "--set=width=0.125", "--set=depth=0.1"]


def write_yolo_dataset(directory, count, box=None, seed=0):
    """Write a YOLO dataset with one object per image, at `box` or at a random position."""
    rng = np.random.default_rng(seed)
    for name in "images", "labels":
        (directory / name).mkdir(parents=True)
    (directory / "classes.txt").write_text("\n".join(COLOURS), "utf-8")
    for index in range(count):
        background = rng.integers(120, 220, (6, 6), np.uint8)
        image = Image.fromarray(background).resize((SIDE, SIDE)).convert("RGB")
        corner = rng.integers(2, 46, 2)
        corners = np.array(box or [*corner, *(corner + rng.integers(30, 48, 2))]).reshape(2, 2)
        label = index % 2
        ImageDraw.Draw(image).ellipse(corners.ravel().tolist(), list(COLOURS.values())[label])
        image.save(directory / f"images/{index}.png")
        row = [label, *corners.mean(0) / SIDE, *(corners[1] - corners[0]) / SIDE]
        (directory / f"labels/{index}.txt").write_text(" ".join(map(str, row)))
    return directory


def get_cache_environment(directory):
    """Return variables that put checkpoints in `directory` and keep the shared hub cache."""
    return {"XDG_CACHE_HOME": str(directory / "cache"), "HF_HOME": HF_HOME}
