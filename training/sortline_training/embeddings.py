"""SigLIP 2 embeddings of images and prompts, cached in the user's cache directory."""

import hashlib
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import torch
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from sortline.artifacts import hub
from sortline.engine.session import Graph, run_graph
from sortline.inputs.images import Pixels
from sortline_training.networks.siglip import WEIGHTS, WIDTH, VisionTower

Embeddings = NDArray[np.float32]  # one L2-normalised embedding per row

TEMPLATE = "this is a photo of {}."


def embed_image(pixels: Pixels) -> Embeddings:
    """Return the FP32 embedding of `pixels`, a uint8 image of the vision tower's input size."""
    path = _get_cache_path(pixels.tobytes())
    if not path.exists():
        _save_embedding(path, run_graph(_load_vision_session(), pixels[None])["embedding"][0])
    embedding: Embeddings = np.load(path)
    return embedding


def embed_prompts(prompts: Sequence[str]) -> Embeddings:
    """Return the text embedding of each of `prompts`, inserted into `TEMPLATE`."""
    # The model was trained on lower-case text, padded to 64 tokens.
    sentences = [TEMPLATE.format(prompt).lower() for prompt in prompts]
    paths = {sentence: _get_cache_path(sentence.encode()) for sentence in sentences}
    if uncached := [sentence for sentence, path in paths.items() if not path.exists()]:
        import transformers

        transformers.logging.set_verbosity_error()  # suppress the unused-weights warning
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            WEIGHTS.repo, revision=WEIGHTS.revision
        )
        tower = transformers.SiglipTextModel.from_pretrained(
            WEIGHTS.repo, revision=WEIGHTS.revision
        )
        for start in track(range(0, len(uncached), 16), "Prompts", console=Console(stderr=True)):
            batch = uncached[start : start + 16]
            tokens = tokenizer(
                batch, padding="max_length", max_length=64, truncation=True, return_tensors="pt"
            )
            with torch.no_grad():
                rows = torch.nn.functional.normalize(tower(tokens.input_ids).pooler_output)
            for sentence, row in zip(batch, rows.numpy(), strict=True):
                _save_embedding(paths[sentence], row)
    return np.array([np.load(paths[sentence]) for sentence in sentences], np.float32).reshape(
        -1, WIDTH
    )


@cache
def _load_vision_session() -> Any:
    tower = VisionTower()
    graph = tower.build_model({"embedding": tower.embedding}).SerializeToString()
    return Graph(graph, hub.ensure_weights(WEIGHTS).parent).load("CPUExecutionProvider")


def _get_cache_path(content: bytes) -> Path:
    directory = platformdirs.user_cache_path("sortline", False) / "embeddings" / WEIGHTS.sha256[:16]
    return directory / f"{hashlib.sha256(content).hexdigest()}.npy"


def _save_embedding(path: Path, embedding: Embeddings) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        np.save(file, embedding)
    Path(file.name).replace(path)
