"""The files of a labelled dataset, their splits and their text."""

import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.text import normalize_text
from sortline.inputs.directories import list_files
from sortline.inputs.images import SUFFIXES
from sortline_training.datasets.image_files import parse_split_name

# The directories in which labelme, CVAT and Pascal VOC put overlays and masks of the images.
RENDERING_DIRECTORY = re.compile(r"(?i).*visuali[sz]ations?|segmentation(class|object).*")


class LabelFileError(SortlineError):
    """A label file cannot be parsed. `reason` is the message without the path."""

    def __init__(self, file: Path, reason: str) -> None:
        super().__init__(ErrorCode.BAD_DATA, f"{file}: {reason}.")
        self.reason = reason


class FileIndex:
    """The files under `root`. Its text files are in `encoding`, by default UTF-8."""

    def __init__(self, root: Path, encoding: str | None) -> None:
        self.root, self._encoding = root, encoding or "utf-8"
        self._files = list_files(root)
        self.images = [
            image
            for image in self.list_files(*SUFFIXES)
            if not any(map(RENDERING_DIRECTORY.fullmatch, self.get_directory_names(image)))
        ]
        self._images_by_key = defaultdict(list)
        for image in self.images:
            self._images_by_key[normalize_text(image.stem)].append(image)

    def list_files(self, *suffixes: str) -> list[Path]:
        """Return the files that have one of the lower-case `suffixes`, in any letter case."""
        return [file for file in self._files if file.suffix.lower() in suffixes]

    def search_files(self, keyword: bytes, *suffixes: str) -> list[Path]:
        """Return the files with one of `suffixes` that contain `keyword`."""
        return [file for file in self.list_files(*suffixes) if contains_keyword(file, keyword)]

    def get_images_by_stem(self, stem: str) -> list[Path]:
        """Return the images named `stem`, ignoring letter case as Windows and macOS do."""
        return self._images_by_key.get(normalize_text(stem), [])

    def get_directory_names(self, file: Path) -> tuple[str, ...]:
        """Return the names of the directories between `root` and `file`."""
        return file.parts[len(self.root.parts) : -1]

    def get_split(self, file: Path) -> str | None:
        """Return the split that a directory of `file` names, if any."""
        return parse_split_name(*self.get_directory_names(file))

    def read_text(self, file: Path) -> str:
        """Decode `file`.

        Raises:
            LabelFileError: The file is not in the dataset's encoding.
            SortlineError: The encoding is unknown.
        """
        data = file.read_bytes()
        advice = "All label files must use one encoding. Set it with --encoding, such as gb18030"
        try:
            text = data.decode(self._encoding).removeprefix("\ufeff")
        except UnicodeError:
            raise LabelFileError(file, f"the file is not {self._encoding} text. {advice}") from None
        except LookupError:
            message = f"--encoding {self._encoding} is not an encoding. Try gb18030 or utf-16."
            raise SortlineError(ErrorCode.INVALID_PARAMETER, message) from None
        if _is_misdecoded_utf8(data, text):
            raise LabelFileError(file, f"the file is UTF-8 text, not {self._encoding}. {advice}")
        return text


def contains_keyword(file: Path, keyword: bytes) -> bool:
    """Return whether `file` has the lower-case ASCII `keyword`, in any encoding and letter case."""
    return keyword in file.read_bytes().replace(b"\0", b"").lower()


def get_image_stem(declared_path: str) -> str:
    """Return `declared_path` without its directories and its image suffix, if it has them."""
    path = PureWindowsPath(declared_path)  # accepts both path separators
    return path.stem if path.suffix.lower() in SUFFIXES else path.name


def _is_misdecoded_utf8(data: bytes, text: str) -> bool:
    """Return whether `text` is the mojibake of decoding UTF-8 `data` with a legacy encoding.

    Mojibake has more characters than the UTF-8 text. Some GBK characters, such as 纸 and 瓶, are
    also valid two-byte UTF-8, but they leave the character count equal.
    """
    utf8_text = data.decode(errors="replace")
    return "\ufffd" not in utf8_text and len(utf8_text) < len(text)
