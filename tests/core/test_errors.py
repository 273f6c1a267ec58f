import pickle

from sortline.core.errors import SortlineError, create_timeout_error


class SubclassError(SortlineError):
    def __init__(self, path):
        super().__init__("code_of_newer_server", f"s3://user:secret@host/{path}", 503)
        self.path = path


def test_error_survives_pickling():
    for error in create_timeout_error(2.5), SubclassError("models"):
        restored = pickle.loads(pickle.dumps(error))
        assert (type(restored), str(restored), vars(restored)) == (
            type(error),
            str(error),
            vars(error),
        )
    assert str(restored) == "s3://user:***@host/models"


def test_timeout_error_names_timeout():
    assert (
        str(create_timeout_error(60.0)) == "Request exceeded the 60 s timeout. Increase --timeout."
    )
