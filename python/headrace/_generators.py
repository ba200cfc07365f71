"""The random generators of Python, NumPy and PyTorch: the global ones, and a function's own."""

import gc
import random
import sys
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

NAMES = ("random", "numpy", "torch")

# How many objects are looked at for a function's own generators, nearest first.
_SEARCH_MAX = 20_000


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


def _names_in(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _referents(value: Any) -> list[Any]:
    """Of a function's module, only what it names."""
    if type(value) is FunctionType:
        named = map(value.__globals__.get, _names_in(value.__code__))
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, *named]
    return [] if issubclass(type(value), ModuleType) else gc.get_referents(value)[:_SEARCH_MAX]


def reachable_from(function: Any) -> list[Any]:
    """Generators that it holds, such as an augmentation library's. Each worker has a copy."""
    kinds: tuple[type, ...] = (random.Random, np.random.Generator, np.random.RandomState)
    if torch := sys.modules.get("torch"):
        kinds += (torch.Generator,)
    found, seen = [function], {id(function)}
    for value in found:
        if len(found) > _SEARCH_MAX:
            break
        for referent in _referents(value):
            if id(referent) not in seen:
                seen.add(id(referent))
                found.append(referent)
    return [value for value in found if issubclass(type(value), kinds)]


def _seed_one(generator: Any, words: Any) -> None:
    if isinstance(generator, random.Random):
        generator.seed(words.tobytes())
    elif isinstance(generator, np.random.RandomState):
        generator.seed(words)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(words).state
    elif generator.device.type == "cpu":
        generator.manual_seed(int(words[0]))


def seed(batch_seed: int, own: list[Any]) -> None:
    """Each gets a seed of its own: most are Mersenne Twisters, and would draw alike."""
    words = np.random.SeedSequence(batch_seed, spawn_key=[0]).generate_state(6 + 2 * len(own))
    for_python, for_numpy, for_torch, *for_own = words.reshape(-1, 2)
    for generator, its_words in zip(own, for_own, strict=True):
        _seed_one(generator, its_words)
    random.seed(for_python.tobytes())
    np.random.seed(for_numpy)
    # torch.manual_seed() would also reach for CUDA, which a forked process must not.
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(int(for_torch[0]))
