"""Images, camera entries and sampling, for the tests of frame sources."""

import asyncio
import subprocess
from contextlib import aclosing

import numpy as np
from PIL import Image

from sortline.cameras.config import CameraConfig
from sortline.cameras.frame import encode_image
from sortline.cameras.sampler import CameraSampler
from sortline.cameras.variables import expand_url
from tests.support import require_program


def create_texture(size=(320, 180), seed=0):
    """Return a smooth random RGB image with levels from 80 to 180."""
    pixels = np.random.default_rng(seed).integers(80, 180, (9, 16, 3), np.uint8)
    return Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR)


def encode_jpeg(image):
    return encode_image(image, "JPEG", quality=85)


def create_camera(url, **fields):
    return CameraConfig(id="test", url=expand_url(str(url)), **fields)


def take_samples(camera, sample_count=1, after_sample=lambda: None):
    """Return consecutive results of a new sampler, and call `after_sample` after each."""

    async def collect_samples():
        samples = []
        async with aclosing(CameraSampler(camera)) as sampler:
            for _ in range(sample_count):
                samples.append(await sampler.take_sample())
                after_sample()
        return samples

    return asyncio.run(collect_samples())


def create_tls_files(directory):
    """Return the paths of a self-signed certificate for 127.0.0.1, and of its key."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=camera"
    command = [require_program("openssl"), *options.split(), "-out", certificate, "-keyout", key]
    subprocess.run(
        [*command, "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True
    )
    return certificate, key
