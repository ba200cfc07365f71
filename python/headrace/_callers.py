"""Tells which trainer is looping over a loader, from the call stack.

Trainers wrap, shard and prefetch what they are given, and offer the loader no hook. The stack is
the only place where a loader inside their wrappers can see that.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ._errors import InvalidError

_PASSERS_ON = ("headrace.", "torch.utils.data.", "torchdata.")
_LIGHTNING = ("lightning.pytorch.", "pytorch_lightning.")

_USE_TRAINER = (
    "write `from headrace.integrations.transformers import Trainer` in place of Transformers' own, "
    "and give it the Loader itself as train_dataset or eval_dataset"
)
_USE_PREPARE = (
    "write `from headrace.integrations.accelerate import prepare` and "
    "`loader = prepare(accelerator, loader)`, with no DataLoader"
)
CANNOT_SKIP = (
    "a headrace.Loader has no dataset, and resumes from its position in place of skipping batches. "
    f"For Transformers, {_USE_TRAINER}. For Accelerate, {_USE_PREPARE}"
)


def _callers() -> Iterator[tuple[str, FrameType]]:
    """Each frame with its module's name, innermost first, less those that pass batches on."""
    frame: FrameType | None = sys._getframe()
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if not module.startswith(_PASSERS_ON) or module.startswith("headrace.integrations."):
            yield module, frame
        frame = frame.f_back


def refuse_wrong_trainer(is_at_beginning: bool) -> None:
    if "accelerate" not in sys.modules:
        return
    callers = list(_callers())
    modules = [module for module, _ in callers]
    if any(module.startswith("headrace.integrations.") for module in modules):
        return
    # Its iterators are generators, so they are on the stack only while they fetch.
    if "accelerate.data_loader" in modules:
        raise InvalidError(
            "Accelerate would shard this Loader's batches a second time, and lose its position; "
            + (_USE_TRAINER if "transformers.trainer" in modules else _USE_PREPARE)
        )
    module, frame = callers[0]
    resumes = module == "transformers.trainer" and frame.f_locals.get("resume_from_checkpoint")
    if resumes and is_at_beginning:
        raise InvalidError(
            f"Trainer is resuming, but this Loader is at its beginning; {_USE_TRAINER}"
        )


def lightning_fit_loop() -> Any:
    """That of the Lightning Trainer that is fetching a batch to train on; or None."""
    if "lightning" not in sys.modules and "pytorch_lightning" not in sys.modules:
        return None
    frames = [(module, frame) for module, frame in _callers() if module.startswith(_LIGHTNING)]
    # A hook that loops over a loader of its own is not called by way of the combined loader.
    if not frames or not frames[0][0].endswith(".combined_loader"):
        return None
    for module, frame in frames:
        if module.endswith((".evaluation_loop", ".prediction_loop")):
            break
        if module.endswith(".fit_loop"):
            return frame.f_locals["self"]
    return None
