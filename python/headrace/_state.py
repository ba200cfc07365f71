"""A position's text as a state dict, and back."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

# One rank's, or those of all the ranks.
State = Mapping[str, Any] | Sequence[Mapping[str, Any]]

_CURSOR_KEY = "cursor_of_split_"


def word_in(position: str, name: str) -> str:
    return position.split(f" {name}=", 1)[1].split(" ", 1)[0]


def number_in(position: str, name: str) -> int:
    return int(word_in(position, name))


def epoch_of_splits(position: str) -> int:
    """Where groups span epochs, each split has an epoch of its own. This is the earliest."""
    return min(map(int, re.findall(r" at=(\d+):", position)))


def state_of(position: str, keys_splits: bool) -> dict[str, str]:
    """Of equal keys torch.distributed.checkpoint keeps one rank's, and it fails on a missing one.

    So a cursor gets a key of its own only where the splits are known before the state is loaded.
    """
    if not keys_splits:
        return {"position": position}
    common, *cursors = position.split("\n")
    return {"position": common} | {_CURSOR_KEY + word_in(line, "split"): line for line in cursors}


def _lines_in(state: object) -> list[str]:
    if not isinstance(state, Mapping):
        raise TypeError(
            "the state must be what state_dict() returned, or a list of every rank's, not "
            f"{type(state).__name__} ({state!r:.60})"
        )
    cursors = [line for key, line in state.items() if str(key).startswith(_CURSOR_KEY)]
    lines: list[Any] = [state.get("position"), *cursors]
    if not all(isinstance(line, str) and line for line in lines):
        raise ValueError(f"the state is not from Loader.state_dict(): it is {state!r:.200}")
    return lines


def position_in(state: object) -> str:
    states = state if isinstance(state, list | tuple) and state else [state]
    return "\n".join(dict.fromkeys(line for each in states for line in _lines_in(each)))
