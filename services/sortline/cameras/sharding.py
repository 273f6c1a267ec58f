"""The assignment of cameras to watchers."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple


def select_owner(camera_id: str, members: Iterable[str]) -> str:
    """Return the one of `members` that watches a camera, by rendezvous hashing.

    A member that joins or leaves moves only its own cameras.
    """
    return max(
        members, key=lambda member: hashlib.sha256(f"{member}/{camera_id}".encode()).digest()
    )


class Shard(NamedTuple):
    """One of `shard_count` disjoint subsets of the cameras."""

    shard_index: int = 0
    shard_count: int = 1

    def contains(self, camera_id: str) -> bool:
        """Return whether the camera belongs to this shard, whatever the other cameras are."""
        return select_owner(camera_id, map(str, range(self.shard_count))) == str(self.shard_index)
