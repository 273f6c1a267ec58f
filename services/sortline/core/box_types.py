"""The types of boxes and image sizes. Unlike `boxes`, this module does not import NumPy."""

Box = tuple[float, float, float, float]  # x1, y1, x2, y2
PixelBox = tuple[int, int, int, int]
Size = tuple[int, int]  # width, height
