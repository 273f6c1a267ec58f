import typer
from typer.testing import CliRunner

from sortline.cli import feedback
from sortline.sorting.feedback import FeedbackStore
from tests.images import encode_can_image


def test_delete_removes_corrections_of_any_key_and_unreferenced_image(tmp_path):
    store = FeedbackStore(str(tmp_path))
    correction_ids = [
        store.add_correction(encode_can_image(), None, "foil", created_by=name).id
        for name in ("east", "west")
    ]
    (app := typer.Typer()).add_typer(feedback.app, name="feedback")
    result = CliRunner().invoke(
        app, ["feedback", "delete", *correction_ids, "--feedback", str(tmp_path)]
    )
    assert (
        result.stdout
        == f"Deleted {correction_ids[0]}.\nDeleted {correction_ids[1]} and its photo.\n"
    )
    assert not list(tmp_path.glob("*/*"))
