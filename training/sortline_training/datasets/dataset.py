"""The types that all dataset readers share."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from sortline.core.errors import ErrorCode, SortlineError
from sortline.core.text import normalize_text

log = logging.getLogger(__name__)


class Sample(Protocol):
    """The attributes that splitting and provenance require of a sample."""

    @property
    def digest(self) -> str:
        """The hash of the content, independent of the path."""

    @property
    def group_keys(self) -> frozenset[str]:
        """Samples that share a key stay on one side of a split."""

    @property
    def stratum(self) -> str:
        """Each stratum is split in the same proportion."""


@dataclass(frozen=True)
class ReadOptions:
    """The CLI options that control reading. A version stores them in data.json."""

    group: str | None = None
    target: str | None = None
    encoding: str | None = None
    skip_bad: bool = False


@dataclass(frozen=True)
class Dataset[S: Sample]:
    """A named set of samples. Without a predefined split, all of them are in `train`."""

    name: str
    train: Sequence[S]
    val: Sequence[S] = ()
    classes: Sequence[str] = ()
    simulated: bool = False
    train_on_all: bool = False  # for corrections, since a held-out one would have no effect

    @property
    def digest(self) -> str:
        """The hash of the training samples, independent of their order."""
        digests = sorted(sample.digest + sample.stratum for sample in self.train)
        return hashlib.sha256(" ".join(digests).encode()).hexdigest()


def normalize_class_names(raw_names: Iterable[str]) -> dict[str, str]:
    """Map each name to the first one that differs from it at most in case and spacing."""
    first_spellings: dict[str, str] = {}
    canonical_names = {
        name: first_spellings.setdefault(" ".join(normalize_text(name).split()), name)
        for name in raw_names
    }
    for name, canonical_name in canonical_names.items():
        if name != canonical_name:
            log.info("Merged the class %r into %r.", name, canonical_name)
    return canonical_names


@dataclass
class ErrorCollector:
    """Collects a dataset's validation errors, so that one run reports all of them."""

    messages: list[str] = field(default_factory=list)

    def add_error(self, location: object, message: str) -> None:
        """Record `message` for `location`, which is a file or a position in one."""
        self.messages.append(f"{location}: {message}")

    def report_errors(self, options: ReadOptions) -> None:
        """Raise a SortlineError that lists the errors, or log them if `options.skip_bad`."""
        if self.messages and not options.skip_bad:
            advice = "Fix them, or pass --skip-bad to skip them."
            raise SortlineError(
                ErrorCode.BAD_DATA, "\n".join(["The dataset has errors:", *self.messages, advice])
            )
        for message in self.messages:
            log.warning("Skipped %s", message)
