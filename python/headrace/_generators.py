"""The global random generators of Python, NumPy and PyTorch, which all threads share."""

import random
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

NAMES = ("random", "numpy", "torch")


def _state(name: str) -> Any:
    if name == "random":
        return random.getstate()
    if name == "numpy":
        return np.random.get_state(legacy=False)
    generator = getattr(sys.modules.get("torch"), "default_generator", None)
    return generator and generator.get_state()


def states(names: Iterable[str] = NAMES) -> dict[str, Any]:
    return {name: _state(name) for name in names}


def _is_same(state: Any, other: Any) -> bool:
    if isinstance(state, dict):
        return state.keys() == other.keys() and all(_is_same(state[k], other[k]) for k in state)
    if hasattr(state, "shape") and hasattr(other, "shape"):
        return np.asarray(state).tobytes() == np.asarray(other).tobytes()
    return type(state) is type(other) and bool(state == other)


def moved_since(before: dict[str, Any]) -> set[str]:
    return {name for name, state in before.items() if not _is_same(state, _state(name))}


def restore(before: dict[str, Any]) -> None:
    random.setstate(before["random"])
    np.random.set_state(before["numpy"])
    if before["torch"] is not None:
        sys.modules["torch"].default_generator.set_state(before["torch"])


def seed(batch_seed: int) -> None:
    """Each gets a seed of its own: all three are Mersenne Twisters, and would draw alike."""
    for_python, for_numpy, for_torch = (
        np.random.SeedSequence(batch_seed, spawn_key=[0]).generate_state(6).reshape(3, 2)
    )
    random.seed(for_python.tobytes())
    np.random.seed(for_numpy)
    # torch.manual_seed() would also reach for CUDA, which a forked process must not.
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(int(for_torch[0]))
