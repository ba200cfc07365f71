"""Looks at shards, and suggests the features that read them."""

import re
from typing import Any

from . import _native
from ._credentials import Keychain
from ._options import Files, make_options, settings_from, whole_number
from ._waiting import wait_for

_ALL_RECORDS = 2**64 - 1
_SHOWN_PATHS_MAX = 5


def _split(key: str, suggestion: str) -> tuple[str, str]:
    """NAME and the rest. A quoted NAME is the key; a key that cannot be a name gets a plain one."""
    if quoted := re.match(r"""(["'])(?:\\.|[^\\])*?\1:""", suggestion):
        return key, suggestion[quoted.end() :]
    name, _, rest = suggestion.partition(":")
    return name, rest


def _split_hint(key: dict[str, Any]) -> tuple[str, str]:
    return _split(key["name"], key["hint"])


def _some_of(paths: list[str]) -> str:
    more = len(paths) - _SHOWN_PATHS_MAX
    return ", ".join(paths[:_SHOWN_PATHS_MAX]) + (f" and {more:,} more" if more > 0 else "")


class Report:
    """What `inspect` found. Print it for a summary.

    Attributes:
        features: Reads every record that was seen, as the `features` of a Loader.
        hints: Features that decode the keys which hold images, masks or documents, to use in place
            of those keys' own. One that tokenizes needs a Loader's `tokenizer`.
        content: "example", "sequence_example", "samples", "lines", "tokens" or else "bytes".
        sequence_length: For tokens that nothing cuts into records, the one that was assumed, which
            a Loader needs too. Otherwise None.
        format: The one that all shards must have, or None if none shows any.
        records: How many were read.
        complete: Whether those are all.
        payload_bytes: Their size in all.
        record_bytes_max: The size of the largest.
        shards: For each, a dict of path, format, compression, size_bytes, records and complete.
        left_out: The paths that folders and globs passed over as holding no records.
        classes: Of a folder of files, the names of its class folders, by their labels.
        training_files: If a folder or glob gave test or validation files beside other shards,
            which a Loader refuses, the pattern for its training files. Otherwise None.
        splits: For each part of such a folder, or of a dataset on the Hub, a dict of config, name
            and files, which is a pattern for it.
        revisions: As a Loader's option, it reads the same commits on the Hub. Otherwise None.
        keys: For each stored key, a dict of name, type, suggestion, is_list, present,
            without_kind, length_min, length_max, steps_min, steps_max, images, hint and hint_kind.
    """

    def __init__(self, found: dict[str, Any]) -> None:
        self.content: str = found["content"]
        self.sequence_length: int | None = found["sequence_length"] or None
        self.format: str | None = found["format"]
        self.records: int = found["records"]
        self.payload_bytes: int = found["payload_bytes"]
        self.record_bytes_max: int = found["record_bytes_max"]
        self.shards: list[dict[str, Any]] = found["shards"]
        self.left_out: list[str] = found["left_out"]
        self.classes: list[str] = found["classes"]
        self.training_files: str | None = found["training_files"]
        self.splits: list[dict[str, Any]] = found["splits"]
        self.revisions: str | None = found["revisions"]
        self.complete: bool = all(shard["complete"] for shard in self.shards)
        self.keys: list[dict[str, Any]] = found["keys"]
        self.features: dict[str, str] = dict(
            _split(key["name"], key["suggestion"]) for key in self.keys if key["suggestion"]
        )
        self.hints: dict[str, str] = dict(_split_hint(key) for key in self.keys if key["hint"])

    def _hint_lines(self) -> list[str]:
        kinds = {_split_hint(key): key["hint_kind"] for key in self.keys if key["hint"]}
        return [
            f"for {kind}, give {'tokenizer=PATH and ' * (kind == 'tokens')}{name!r}: {text!r}"
            for (name, text), kind in kinds.items()
        ]

    def __repr__(self) -> str:
        size_bytes = sum(shard["size_bytes"] for shard in self.shards)
        lines = [
            f"shards: {len(self.shards):,} ({size_bytes:,} bytes)",
            *([f"left out: {_some_of(self.left_out)}"] if self.left_out else []),
            *([f"classes: {_some_of(self.classes)}"] if self.classes else []),
            *([f"training files: {self.training_files!r}"] if self.training_files else []),
            *(
                f"split {' '.join(filter(None, (s['config'], s['name'])))}: {s['files']!r}"
                for s in self.splits
            ),
            f"records read: {self.records:,} ({self.content})",
            *([f"sequence_length={self.sequence_length},"] if self.sequence_length else []),
            "features={",
            *(f"    {name!r}: {kind!r}," for name, kind in self.features.items()),
            *(
                f"    # no feature reads {key['name']!r}"
                for key in self.keys
                if not key["suggestion"]
            ),
            *(f"    # {line}" for line in self._hint_lines()),
            "}",
        ]
        return "\n".join(lines)


def inspect(files: Files, *, records_max: int | None = 10_000, **options: Any) -> Report:
    """Describe shards. `Loader(files, features=inspect(files).features)` reads them.

    A run of tokens also needs a `sequence_length`, or `split_at_token`.

    Args:
        files: As for a Loader.
        records_max: The most to read, drawn across the shards. None reads all of them.
        options: Those of a Loader that say how shards are read, such as format and credentials.
    """
    credentials = options.pop("credentials", None)
    settings = settings_from({"files": files, **options})
    checked = make_options(settings, keychain=Keychain(credentials, settings))
    most = _ALL_RECORDS if records_max is None else whole_number("records_max", records_max, 0)
    most = min(most, _ALL_RECORDS)
    return Report(wait_for(lambda given: _native.inspect_shards(given, most), checked))
