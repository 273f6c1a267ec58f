"""Draws a synthetic video of a drop-off station, for trying a watcher without a camera."""

from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIZE = 1280, 720
INITIAL_SECONDS, DUMPED_SECONDS, CLEARED_SECONDS = 2, 30, 13
BAG_POSITIONS = (660, 440), (900, 470)


def write_sample_video(path: Path) -> None:
    """Write an H.264 file in which two bags lie beside the bins for `DUMPED_SECONDS`."""
    clean_scene, dumped_scene = draw_station(has_bags=False), draw_station(has_bags=True)
    scenes = [clean_scene] * INITIAL_SECONDS + [dumped_scene] * DUMPED_SECONDS
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 1, {"preset": "veryfast", "tune": "zerolatency"})
        stream.codec_context.width, stream.codec_context.height = SIZE
        for scene in scenes + [clean_scene] * CLEARED_SECONDS:
            container.mux(stream.encode(av.VideoFrame.from_image(scene)))
        container.mux(stream.encode(None))


def draw_station(has_bags: bool) -> Image.Image:
    """Return an RGB image of two closed bins on a pavement, with or without bags beside them."""
    image = Image.new("RGB", SIZE, "#c9bfa9")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 430, *SIZE), "#9b9891")
    for y in 430, 480, 550, 640:
        draw.line((0, y, SIZE[0], y), "#87847d", 2)
    for x, colour in (110, "#2c7a3f"), (340, "#2a5caa"):
        draw.ellipse((x + 8, 500, x + 48, 548), "#1c1c1c")
        draw.ellipse((x + 142, 500, x + 182, 548), "#1c1c1c")
        draw.polygon([(x, 260), (x + 190, 260), (x + 168, 535), (x + 22, 535)], colour)
        draw.rounded_rectangle((x - 8, 228, x + 198, 266), 12, colour, "#1c2a24", 3)
        draw.circle((x + 95, 380), 34, None, "white", 7)
    for seed, (x, y) in enumerate(BAG_POSITIONS if has_bags else ()):
        bag, shadow = _draw_bag(seed), Image.new("L", SIZE)
        ImageDraw.Draw(shadow).ellipse((x, y + 140, x + 150, y + 175), 170)
        image.paste("#2b2a28", mask=shadow.filter(ImageFilter.GaussianBlur(9)))
        image.paste(bag, (x, y), bag)
    return image


def _draw_bag(seed: int) -> Image.Image:
    """Return an RGBA image of a knotted black bag, shaded as crumpled glossy plastic."""
    rng, size = np.random.default_rng(seed), (200, 240)
    outline = Image.new("L", size)
    draw = ImageDraw.Draw(outline)
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    radii = rng.uniform(0.9, 1.05, len(angles))
    x, y = 100 + 90 * radii * np.cos(angles), np.minimum(158 + 92 * radii * np.sin(angles), 232)
    draw.polygon(list(zip(x.tolist(), y.tolist(), strict=True)), 255)
    draw.polygon([(55, 90), (92, 50), (62, 14), (100, 30), (140, 6), (110, 50), (148, 92)], 255)

    def create_noise(grid_size: tuple[int, int]) -> np.ndarray:
        grid = Image.fromarray(rng.normal(size=grid_size[::-1]).astype(np.float32))
        return np.asarray(grid.resize(size, Image.Resampling.BICUBIC))

    bulge = np.asarray(outline.filter(ImageFilter.GaussianBlur(22))) / 255
    height = 70 * bulge + 7 * np.abs(create_noise((9, 4))) + 2 * np.abs(create_noise((16, 12)))
    slope_y, slope_x = np.gradient(height)
    highlight = np.exp(-((slope_x - 0.5) ** 2 + (slope_y - 0.6) ** 2) / 0.15)
    levels = (40 + 13 * (slope_x + slope_y) + 90 * highlight).clip(4, 255).astype(np.uint8)
    bag = Image.fromarray(levels).convert("RGB")
    bag.putalpha(outline.filter(ImageFilter.GaussianBlur(1)))
    return bag.resize((140, 168))
