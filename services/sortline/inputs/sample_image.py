"""Draws a synthetic image of four waste items, for trying Sortline without a real image."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SUPERSAMPLED_SIZE = (1600, 1200)  # twice the output size, for anti-aliasing


def draw_sample() -> Image.Image:
    """Return an 800×600 RGB image of the items of `draw_items` on a plain background."""
    image = Image.new("RGB", SUPERSAMPLED_SIZE, "#e9e6df")
    poses = (8, 130, 110), (-6, 1130, 130), (0, 130, 720), (55, 600, 190)
    for item, (angle, x, y) in zip(draw_items(), poses, strict=True):
        rotated_item = item.rotate(angle, Image.Resampling.BICUBIC, expand=True)
        shadow = Image.new("L", SUPERSAMPLED_SIZE)
        shadow.paste(110, (x + 12, y + 14), rotated_item)
        image.paste("#403c35", mask=shadow.filter(ImageFilter.GaussianBlur(14)))
        image.paste(rotated_item, (x, y), rotated_item)
    return image.reduce(2)


def draw_items() -> list[Image.Image]:
    """Return RGBA images of a can, a bottle, a banana and a battery."""
    return [_draw_can(), _draw_bottle(), _draw_banana(), _draw_battery()]


def _create_layer(width: int, height: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGBA", (width, height))
    return image, ImageDraw.Draw(image)


def _draw_vertical_text(
    image: Image.Image, text: str, font_size: int, centre_y: int, colour: str
) -> None:
    layer, draw = _create_layer(image.height, image.width)
    font, centre = ImageFont.load_default(font_size), (image.height - centre_y, image.width / 2)
    draw.text(centre, text, colour, font, "mm", stroke_width=font_size // 30)
    image.alpha_composite(layer.transpose(Image.Transpose.ROTATE_90))


def _apply_shading(image: Image.Image) -> Image.Image:
    """Shade a flat shape as a glossy solid of revolution, lit from the left."""
    pixels = np.array(image, float)
    is_opaque = pixels[..., 3:] > 0
    normalized_x = 2 * is_opaque.cumsum(1) / is_opaque.sum(1, keepdims=True).clip(1) - 1
    diffuse = 0.4 + 0.65 * np.sqrt((1 - normalized_x**2).clip(0))
    specular = 130 * np.exp(-(((normalized_x + 0.55) / 0.1) ** 2))
    specular += 35 * np.exp(-(((normalized_x - 0.7) / 0.08) ** 2))
    pixels[..., :3] = pixels[..., :3] * diffuse + specular
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _draw_can() -> Image.Image:
    image, draw = _create_layer(260, 500)
    draw.rounded_rectangle((16, 420, 244, 499), 36, "#c4c7cb")
    draw.rounded_rectangle((0, 44, 259, 476), 44, "#d3181f")
    _draw_vertical_text(image, "Cola", 130, 280, "white")
    image = _apply_shading(image)
    draw = ImageDraw.Draw(image)
    draw.ellipse((14, 10, 246, 94), "#b5b9be", "#e8eaec", 8)
    draw.ellipse((34, 26, 226, 84), "#cdd0d4", "#8d9196", 3)
    draw.ellipse((100, 56, 160, 78), "#26282b")
    draw.rounded_rectangle((108, 30, 152, 58), 12, "#e8eaec", "#75797e", 4)
    return image


def _draw_bottle() -> Image.Image:
    image, draw = _create_layer(230, 900)
    rows = np.arange(30, 420, 5)
    radii = 38 + 76 * (1 - np.cos(np.pi * ((rows - 220) / 200).clip(0, 1))) / 2
    outline = [(115 - radius, y) for radius, y in zip(radii.tolist(), rows.tolist(), strict=True)]
    draw.polygon(outline + [(230 - x, y) for x, y in reversed(outline)], "#1d6428")
    draw.rounded_rectangle((1, 390, 229, 899), 34, "#1d6428")
    draw.rounded_rectangle((70, 0, 160, 44), 10, "#2a7a35")
    draw.rectangle((1, 520, 229, 760), "#f1e8cf")
    draw.text((115, 610), "WINE", "#6b1420", ImageFont.load_default(62), "mm")
    draw.text((115, 690), "750 ml", "#33302a", ImageFont.load_default(34), "mm")
    return _apply_shading(image)


def _draw_banana() -> Image.Image:
    image, draw = _create_layer(700, 360)
    position = np.linspace(0, 1, 80)
    x, y = 60 + 590 * position, 70 + 190 * np.sin(np.pi * position) ** 0.9 + 40 * position
    radii = 12 + 58 * np.sin(np.pi * position) ** 0.45
    for scale, shift, colour in (1, 0, "#d6a514"), (0.75, 0.22, "#f2cb2b"), (0.3, 0.5, "#fae066"):
        upper, lower = (zip(x, y + radii * (sign * scale - shift), strict=True) for sign in (-1, 1))
        draw.polygon([*upper, *reversed(list(lower))], colour)
    draw.line((68, 100, 34, 16), "#7c7a22", 30)
    draw.ellipse((16, 2, 52, 28), "#3b2a12")
    draw.ellipse((632, 94, 664, 134), "#3b2a12")
    spots = np.random.default_rng(0).uniform((8, -0.8, 1), (72, 0.8, 4), (50, 3))
    for index, offset, radius in spots:
        draw.circle((x[int(index)], y[int(index)] + offset * radii[int(index)]), radius, "#7a5216")
    return image


def _draw_battery() -> Image.Image:
    image, draw = _create_layer(130, 450)
    draw.rounded_rectangle((42, 0, 88, 40), 8, "#d0d3d6")
    draw.rounded_rectangle((0, 20, 129, 449), 12, "#1c1c1e")
    draw.rounded_rectangle((0, 20, 129, 160), 12, "#cf8340")
    _draw_vertical_text(image, "+", 80, 85, "black")
    _draw_vertical_text(image, "AA 1.5V", 62, 305, "white")
    return _apply_shading(image)
