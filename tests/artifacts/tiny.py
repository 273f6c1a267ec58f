"""Test versions that use the graph in the format-1 fixture."""

from pathlib import Path

from sortline.artifacts.store import ModelStore
from sortline.schemas.manifest import DetectSpec

FORMAT_1_DIRECTORY = Path(__file__).with_name("stores") / "format-1"


def publish_tiny_version(
    store, card="A card.", version=None, side=64, labels=("waste",), **changes
):
    """Publish a detector whose box is centred if `side` is 64, and in a corner if it is 256."""
    template = ModelStore(str(FORMAT_1_DIRECTORY)).open("tiny")
    files = {file: template.read(file) for file in template.manifest.files} | {
        "card.md": card.encode()
    }
    spec = DetectSpec(labels=labels, sizes=[(side, side)])
    return store.publish(
        template.manifest.model_copy(update={"spec": spec, **changes}), files, version
    )
