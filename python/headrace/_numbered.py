"""Numbered shards that appear together, since a part of a dataset would pass for all of it."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import shutil
import tempfile

_PATTERN = re.compile(r"([^%]*)%(?:0[1-9])?d([^%]*)")


class NumberedShards:
    """Gives out paths in a hidden folder, and then moves the files from there to their names."""

    def __init__(self, pattern: str, overwrite: bool) -> None:
        folder, self._pattern = os.path.split(pattern)
        parts = _PATTERN.fullmatch(self._pattern)
        if not parts:
            raise ValueError(
                f"{pattern}: to number the shards, the file's name needs one %05d or the like, "
                "and no other %"
            )
        if "://" in pattern:
            raise ValueError("cannot write to a URL; write to a local folder, and upload that")
        self._number = re.compile(f"{re.escape(parts[1])}([0-9]+){re.escape(parts[2])}")
        self._folder = os.path.join(os.getcwd(), folder)  # The program may move elsewhere.
        self._overwrite = overwrite
        self._find_earlier()
        self._staging = tempfile.mkdtemp(prefix=".headrace-", dir=self._folder)

    def _is_shard(self, name: str) -> bool:
        found = self._number.fullmatch(name)
        return found is not None and self._pattern % int(found[1]) == name

    def _find_earlier(self) -> list[str]:
        names = sorted(filter(self._is_shard, os.listdir(self._folder)))
        if names and not self._overwrite:
            advice = "choose another name, or give overwrite=True; an earlier shard exists"
            raise FileExistsError(errno.EEXIST, advice, os.path.join(self._folder, names[0]))
        return names

    def staged_path(self, number: int) -> str:
        return os.path.join(self._staging, self._pattern % number)

    def publish(self, count: int) -> list[str]:
        """Name the first count shards, and remove the earlier ones that they do not replace."""
        names = [self._pattern % number for number in range(count)]
        try:
            stale = set(self._find_earlier()).difference(names)
            for name in names:
                os.replace(os.path.join(self._staging, name), os.path.join(self._folder, name))
        except OSError as error:
            error.add_note(f"The new shards that were not yet moved are in {self._staging}")
            raise
        self.discard()
        for name in stale:
            os.unlink(os.path.join(self._folder, name))
        _flush_folder(self._folder)
        return [os.path.join(self._folder, name) for name in names]

    def discard(self) -> None:
        shutil.rmtree(self._staging, ignore_errors=True)


def _flush_folder(folder: str) -> None:
    """The shards have their names by now, and not every folder can be flushed."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
