import pytest

from sortline.artifacts.store import ModelStore
from sortline.core.errors import SortlineError
from sortline.schemas.manifest import Scores
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.promotion import exceeds_baseline, promote_first_version, promote_version
from tests.artifacts.tiny import publish_tiny_version
from tests.support import run_cli
from tests.training.synthetic_images import COLOURS, write_yolo_dataset

ACCURATE_SIDE, INACCURATE_SIDE = 64, 256  # the `side` of versions whose boxes do and do not match


@pytest.fixture
def store(tmp_path):
    return ModelStore(str(tmp_path / "store"))


@pytest.fixture
def dataset_path(tmp_path):
    return write_yolo_dataset(tmp_path / "bins", 6, box=(24, 24, 72, 72))


def create_scores(value):
    return {"bins": Scores(metric="AP50", value=value, guess=0, samples=50)}


@pytest.mark.parametrize(
    ("value", "guess", "samples", "lower_is_better", "expected"),
    [
        (0.9, 0.5, 100, False, True),
        (0.6, 0.5, 10_000, False, False),
        (0.75, 0.5, 4, False, False),
        (0.2, 1.0, 50, True, True),
        (0.9, 1.0, 50, True, False),
    ],
)
def test_exceeds_baseline_requires_margin_and_significance(
    value, guess, samples, lower_is_better, expected
):
    scores = Scores(
        metric="m", value=value, guess=guess, samples=samples, lower_is_better=lower_is_better
    )
    assert exceeds_baseline(scores) == expected


def test_only_first_real_version_above_baseline_becomes_default(store):
    defaults = []
    for value, trained_on in (0.9, "simulated"), (0.1, "real"), (0.6, "real"), (0.9, "real"):
        promote_first_version(
            store, publish_tiny_version(store, scores=create_scores(value), trained_on=trained_on)
        )
        defaults.append(store.get_default_version("tiny"))
    assert defaults == [None, None, "3", "3"]


def test_first_version_below_baseline_requires_force(store):
    publish_tiny_version(store, scores=create_scores(0.1))
    with pytest.raises(SortlineError, match="does not clearly beat guessing"):
        promote_version(store, "tiny", "1", None, force=False)
    promote_version(store, "tiny", "1", None, force=True)
    assert store.get_default_version("tiny") == "1"


def test_promotion_rejects_worse_version_unless_forced(store, dataset_path, tmp_path):
    publish_tiny_version(store, side=ACCURATE_SIDE)
    publish_tiny_version(
        store, side=INACCURATE_SIDE, scores=create_scores(0.99)
    )  # stored scores are ignored
    store.set_default("tiny", "1")
    command = "models", "promote", "tiny", "2", "--store", tmp_path / "store"
    result = run_cli(*command, "--data", dataset_path, exit_code=1)
    assert "AP50 on 6 samples of bins: 0 for 2, 1 for 1" in result.stderr
    assert store.get_default_version("tiny") == "1"
    run_cli(*command, "--force")
    assert store.get_default_version("tiny") == "2"
    promote_version(store, "tiny", "1", ([dataset_path], ReadOptions()), force=False)
    assert store.get_default_version("tiny") == "1"


def test_promotion_compares_class_agnostic_ap_when_label_counts_differ(store, dataset_path):
    publish_tiny_version(store, labels=["waste"])
    # The same boxes, with the wrong class for half of the objects.
    publish_tiny_version(store, labels=list(COLOURS))
    store.set_default("tiny", "1")
    promote_version(store, "tiny", "2", ([dataset_path], ReadOptions()), force=False)
    assert store.get_default_version("tiny") == "2"


def test_promotion_requires_data_when_none_is_recorded(store):
    store.set_default("tiny", publish_tiny_version(store).manifest.version)
    publish_tiny_version(store)
    with pytest.raises(SortlineError, match="Give --data"):
        promote_version(store, "tiny", "2", None, force=False)
