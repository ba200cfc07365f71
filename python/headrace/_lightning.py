"""Keeps a loader in step with Lightning's fit loop, which is how a bare Loader is right there.

Lightning restores a loader's state only in the middle of an epoch, tells only a `sampler` the
epoch, and only after iter(). From a loader with no len() it fetches one batch ahead, and it takes
any other's first len() for that of every epoch.
"""

from __future__ import annotations

from contextlib import suppress
from math import inf
from operator import length_hint
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakSet

from ._errors import InvalidError, MismatchError

if TYPE_CHECKING:
    from ._loader import Loader

# By fetcher, of which each fit() has a new one.
_loaders_met: WeakKeyDictionary[Any, WeakSet[Loader]] = WeakKeyDictionary()


def _load_unused_states(fit_loop: Any, kind: type[Loader]) -> None:
    """A checkpoint from an epoch's end has the loaders' states too, and Lightning ignores them."""
    states = getattr(fit_loop, "_combined_loader_states_to_load", None)
    if not states:
        return
    fit_loop._combined_loader_states_to_load = []
    stateful = [each for each in fit_loop._combined_loader.flattened if hasattr(each, "state_dict")]
    for each, state in zip(stateful, states, strict=False):
        # torchdata's StatefulDataLoader keeps its dataset's state inside its own.
        if not isinstance(each, kind):
            each, state = getattr(each, "dataset", None), state.get("dataset_state")
        # Between epochs the data and the batch size may change; the epoch's number is then enough.
        if isinstance(each, kind) and state and "position" in state:
            with suppress(MismatchError):
                each.load_state_dict(state)


def _go_to_trainers_epoch(fit_loop: Any, loader: Loader) -> None:
    epoch = fit_loop.trainer.current_epoch
    is_inside_epoch = fit_loop.restarting and fit_loop.epoch_loop.batch_progress.current.ready > 0
    if is_inside_epoch or (epoch > 0 and loader._spans):
        raise InvalidError(
            "Lightning is resuming, but its checkpoint has no position that suits this Loader. "
            "Give Lightning the Loader itself, as in `trainer.fit(model, loader)`, or a "
            "StatefulDataLoader: a plain DataLoader hides the position. To go on from this "
            "checkpoint all the same, make the Loader with start_step or start_epoch"
        )
    loader.set_epoch(epoch)


def _is_between_epochs(fit_loop: Any) -> bool:
    """Of a run that is resuming."""
    progress = fit_loop.epoch_loop.batch_progress
    is_inside = 0 < progress.current.ready < fit_loop.trainer.num_training_batches
    return not (fit_loop.restarting and is_inside) or bool(progress.is_last_batch)


def _is_or_holds(each: Any, loader: Loader) -> bool:
    return each is loader or getattr(each, "dataset", None) is loader


def _renew_limit(fit_loop: Any, loader: Loader) -> None:
    """Lightning stops each loader at a limit, which it works out once from len()."""
    combined, limit = fit_loop._combined_loader, fit_loop.trainer.limit_train_batches
    for number, each in enumerate(combined.flattened):
        if _is_or_holds(each, loader) and (length := length_hint(each)):
            is_count = isinstance(limit, int)
            combined.limits[number] = min(length, limit) if is_count else int(length * limit)


def _follow_length(fit_loop: Any, loader: Loader) -> None:
    """Make Lightning's epoch as long as the one that the loader is about to give."""
    fetcher, trainer = fit_loop._data_fetcher, fit_loop.trainer
    if fetcher.length is None or loader._is_endless:
        return
    _renew_limit(fit_loop, loader)
    fit_loop.max_batches = fetcher.length = len(fit_loop._combined_loader)
    if trainer.val_check_batch and isinstance(trainer.val_check_interval, float):
        trainer.val_check_batch = max(int(fetcher.length * trainer.val_check_interval), 1)


def _recount_batches(fit_loop: Any, loader: Loader) -> None:
    """On other ranks, the same steps can be more or fewer batches for each than Lightning saved."""
    progress, given = fit_loop.epoch_loop.batch_progress, loader._batches_given()
    counts = progress.current
    # If the position is in the next epoch, so is len(), and the saved one must count as complete.
    if not given and progress.is_last_batch:
        given = fit_loop._combined_loader.limits[0]
    if counts.ready and 0 < given < inf:
        surplus = counts.ready - given
        for name in "ready", "started", "processed", "completed":
            setattr(counts, name, getattr(counts, name) - surplus)


def meet(fit_loop: Any, loader: Loader) -> None:
    """At iter(). Lightning decides after the first whether a resumed epoch has any batch left."""
    if loader in _loaders_met.get(fit_loop._data_fetcher, ()):
        return
    _load_unused_states(fit_loop, type(loader))
    if not loader._is_placed or loader._is_endless:
        return
    _renew_limit(fit_loop, loader)
    if fit_loop.restarting and len(fit_loop._combined_loader.flattened) == 1:
        _recount_batches(fit_loop, loader)


def place(fit_loop: Any, loader: Loader) -> bool:
    """Before a loop's first batch: move the loader to where an unbroken run would be.

    Returns:
        Whether Lightning expects a batch.
    """
    is_resuming = getattr(fit_loop.epoch_loop, "is_resuming", False)
    # The shorter of several loaders comes again inside an epoch.
    met = _loaders_met.setdefault(fit_loop._data_fetcher, WeakSet())
    is_first = loader not in met
    if is_first and not loader._is_placed and (is_resuming or not loader._start):
        _go_to_trainers_epoch(fit_loop, loader)
    met.add(loader)
    if loader._is_placed and not loader._is_endless:
        # The unbroken run left its loop here, at a limit or at the end of a longer loader.
        given = loader._batches_given()
        was_left = given > 0 and is_resuming and _is_between_epochs(fit_loop)
        if was_left or given >= fit_loop.trainer.num_training_batches:
            loader.set_epoch(loader.epoch + 1)
    if _asks_past_epochs_end(fit_loop):
        return False
    if is_first or fit_loop._data_fetcher.fetched == 0:
        _follow_length(fit_loop, loader)
    return True


def _asks_past_epochs_end(fit_loop: Any) -> bool:
    """Under max_steps it resumes inside an epoch that had ended, and expects no batch of it."""
    ready = fit_loop.epoch_loop.batch_progress.current.ready
    # Until the fetcher has counted them, they may be about to be reset.
    return bool(fit_loop._data_fetcher.fetched == ready >= fit_loop.trainer.num_training_batches)


def fetches_ahead(fit_loop: Any) -> bool:
    fetcher = fit_loop._data_fetcher
    return bool(getattr(fetcher, "prefetch_batches", 0) and fetcher.length is None)
