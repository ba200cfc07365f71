"""Refuses the features and options that would undo a Chat's labels, with no sign of it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ._errors import InvalidError


def _parts(feature: str) -> tuple[str, dict[str, str]]:
    """The key that a feature reads, and its modifiers."""
    name, _, kind = feature.partition(":")
    pairs = (word.partition("=") for word in re.sub(r"\[.*?\]", "", kind).split(",")[1:])
    modifiers = {key.strip(): value.strip() for key, _, value in pairs}
    return modifiers.get("from", name).strip(" \"'"), modifiers


def _check_room(what: str, limit: str, max_length: int | None, harm: str) -> None:
    if limit.isdigit() and (max_length is None or max_length > int(limit)):
        raise InvalidError(f"{what}={limit} {harm}; give the Chat max_length={limit}")


def check_job(settings: Mapping[str, Sequence[str]], max_length: int | None) -> None:
    for feature in settings.get("feature", ()):
        key, modifiers = _parts(feature)
        if key == "input_ids" and "labels" in modifiers:
            raise InvalidError(
                f"the feature {feature} would learn every token of a chat; use from=labels"
            )
        is_safe = modifiers.keys() & {"labels", "ragged"} or modifiers.get("pad") == "-100"
        if key == "labels" and not is_safe:
            raise InvalidError(
                f"the feature {feature} would learn its padding; add the modifier labels, as in "
                '"labels": "int64[-1],labels"'
            )
        if key in ("input_ids", "labels"):
            harm = "may leave a chat with nothing to learn"
            _check_room("truncate", modifiers.get("truncate", ""), max_length, harm)
    if "best_fit" in settings.get("pack", ()):
        harm = "would cut a longer chat's replies from their prompt"
        _check_room("pack_length", settings.get("pack_length", [""])[-1], max_length, harm)
    if "end_of_document" in settings:
        raise InvalidError(
            "end_of_document would add a target that the assistant never wrote; leave it out, "
            "since the chat template ends each turn"
        )
