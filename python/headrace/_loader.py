"""The loader: options, and where the next loop begins. Each loop has a pipeline of its own."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from . import _callers, _lightning, _native, _torch
from ._columns import wrap_column
from ._credentials import Keychain
from ._errors import ClosedError, DamagedError, LimitError, MismatchError, UnsupportedError
from ._keywords import Keywords
from ._loop import Loop, LoopIterator
from ._options import (
    Settings,
    make_options,
    number_set,
    settings_from,
    whole_number,
    without_secrets,
)
from ._peers import compare_over_mpi, compare_over_torch, name_among_peers
from ._ranks import group_settings, torch_members, torch_world_members, with_rank
from ._source import has_option, is_shuffled, take_sources
from ._stages import Stages, with_transform_time
from ._state import State, epoch_of_splits, number_in, position_in, state_of
from ._streams import warn
from ._waiting import wait_for

if TYPE_CHECKING:
    from ._map import Mapper

T = TypeVar("T")

_START_OPTIONS = ("resume", "start_step", "start_epoch")
_GROUPING_OPTIONS = ("pack", "bucket_boundaries", "token_budget", "where", "subset")

# So many peeks in a row are most likely `next(iter(loader))` in a training loop.
_PEEKS_TO_WARN = 20
_SAME_BATCH = (
    "every next(iter(loader)) is a peek at the same batch; call iter(loader) once, and keep it"
)


def _open(options: _native.Options) -> _native.Pipeline:
    return _native.Pipeline(options, wrap_column)


def _open_and_close(options: _native.Options) -> _native.Pipeline:
    pipeline = _open(options)
    pipeline.close()
    return pipeline


def _take_map(keywords: dict[str, Any]) -> Mapper | None:
    function = keywords.pop("map")
    if function is None:
        return None
    if not callable(function):
        raise TypeError(f"map must be a function, not {type(function).__name__}")
    from ._map import Mapper

    for keyword, attribute in (("map_input", "inputs"), ("map_version", "version")):
        if keywords[keyword] is None:
            keywords[keyword] = getattr(function, attribute, None)
    return Mapper(function)


def _take_tokenizer(keywords: dict[str, Any]) -> object:
    """Put an object's JSON in its place. Returns the object if it has none, and else None."""
    tokenizer = keywords["tokenizer"]
    if tokenizer is None or isinstance(tokenizer, str | bytes | os.PathLike):
        return None
    from ._tokenizer import json_of

    if keywords["tokenizer_json"] is not None:
        raise TypeError("give tokenizer or tokenizer_json, but not both")
    keywords["tokenizer"], keywords["tokenizer_json"] = None, json_of(tokenizer)
    return None if keywords["tokenizer_json"] else tokenizer


def _goes_back(start: Settings) -> bool:
    """That takes back the changes which were made on the way, and so alters epochs' lengths."""
    if "resume" not in start or "start_epoch" not in start:
        return False
    return int(start["start_epoch"][0]) <= number_in(start["resume"][0], "epoch")


class Loader(Keywords):
    """Batches from shards. One `for` loop is one epoch, and the next loop is the next epoch.

    A batch is a dict of arrays over the engine's memory, valid for as long as you refer to them.
    Bytes columns are `Bytes`, and ragged ones `Ragged`. A loop that is left early ends its epoch if
    the data is shuffled, and otherwise the next loop starts over. A peek at the first batch changes
    nothing. The first loop after `load_state_dict` goes on from the position.
    """

    # A loader that an earlier version pickled lacks these.
    _listing = b""  # The shards that were first found.
    _members: list[int] | None = None  # The global ranks of a torch group that was given.
    _name_among_peers = ""  # Until they have compared their shards.
    _is_placed = True  # The user chose where the next loop begins, and no loop has run since.
    _cached_for: Settings | None = None  # The ranks that _lengths and _start_position are for.
    _mapper: Mapper | None = None
    _tokenizer: object = None
    _keychain: Keychain | None = None
    _classes: list[str] | None = None
    _has_advised = False
    _peeks = 0
    _loops_begun = 0

    def _configure(self, keywords: dict[str, Any]) -> None:
        self._stages = Stages(keywords)
        group, credentials = keywords.pop("group"), keywords.pop("credentials")
        self._mapper = _take_map(keywords)
        cuts_left = getattr(keywords["tokenizer"], "truncation_side", None) == "left"
        tokenizer_without_json = _take_tokenizer(keywords)
        settings = take_sources(keywords)
        settings |= settings_from(keywords)
        self._keychain = Keychain(credentials, settings)
        if cuts_left:
            from ._tokenizer import refuse_truncation

            refuse_truncation(settings)
        if self._mapper and (check_job := getattr(self._mapper.function, "_check_job", None)):
            check_job(settings)
        if group is not None:
            if "rank" in settings or "world_size" in settings:
                raise TypeError("give group, or rank and world_size, but not both")
            settings |= group_settings(group)

        # The next loop begins at _start, unless there has been a _loop since that was set.
        self._start = {name: settings.pop(name) for name in _START_OPTIONS if name in settings}
        self._is_placed = bool(self._start)
        self._start_position: str | None = None
        self._loop: Loop | None = None
        self._latest: Loop | None = None
        self._settings = settings
        self._lengths: dict[int, tuple[int, int]] = {}  # By epoch.
        self._length_was_asked = False
        self._closed = False
        _torch.register_as_dataset(Loader)
        self._take_in_tokenizer(tokenizer_without_json)
        self._check_options()
        self._name_among_peers, self._members = name_among_peers(settings), torch_members(group)
        if hasattr(group, "allgather") and hasattr(group, "Get_rank"):
            compare_over_mpi(group, self._list_shards())

    def _take_in_tokenizer(self, without_json: object) -> None:
        """One that the library cannot run is moved into the map."""
        refusal = None
        try:
            self._load_tokenizer()
        except UnsupportedError as error:
            refusal = error
        if refusal or without_json is not None:
            from ._tokenizer import tokenize_in_map

            self._mapper = tokenize_in_map(self._settings, self._mapper, without_json, refusal)

    def _load_tokenizer(self) -> object:
        """Once for all loops, since a large one takes most of a second."""
        if self._tokenizer is None and has_option(self._settings, ("tokenizer", "tokenizer_json")):
            self._tokenizer = make_options(self._settings).load_tokenizer()
        return self._tokenizer

    @property
    def _groups(self) -> bool:
        """Whether it takes the records themselves to count an epoch's rows."""
        return bool(self._mapper) or has_option(self._settings, _GROUPING_OPTIONS)

    @property
    def _spans(self) -> bool:
        is_endless = number_set(self._settings, "epochs") == 0
        return "span_epochs" in self._settings or (self._groups and is_endless)

    def _check_options(self) -> None:
        """Open a pipeline, but only as far as the index."""
        settings = with_rank(self._settings) | self._start_to_look_at()
        # Neither changes what is refused, unless there is a position or a limit to check.
        cheaper = {} if "resume" in settings else {"fingerprint": ["false"]}
        cheaper |= {} if "memory_limit" in settings else {"threads": ["1"]}

        def briefly(call: Callable[[_native.Options], T], more: Settings, waits: bool = False) -> T:
            options = make_options(
                settings | more, self._listing, self._mapper, self._tokenizer, self._keychain
            )
            if not waits:
                options.cancel()
            return wait_for(call, options)

        # The listing pins the Hub's revisions, which copies of this loader must agree on.
        names = [*settings.get("files", []), *settings.get("source", [])]
        is_on_hub = any("hf://" in name.lower() for name in names)
        try:
            self._listing = briefly(_native.Options.list_shards, {}, waits=is_on_hub)
            briefly(_open_and_close, cheaper)
        except ClosedError:
            pass
        except (DamagedError, MismatchError, LimitError) as error:
            # Bad data is the loop's to report, wherever in a shard it is.
            if error.shard is None:
                raise

    def _start_to_look_at(self) -> Settings:
        """For a pipeline that gives no batch.

        The library refuses some groupings only to a run with no start, and until the first loop
        a state may yet be loaded.
        """
        return self._start or ({"start_epoch": ["0"]} if self._groups else {})

    def _check_open(self) -> None:
        if self._closed:
            raise ClosedError("the loader is closed")

    def _list_shards(self, check: Callable[[], None] = lambda: None) -> bytes:
        """The constructor has done it, unless a server was slow."""
        if not self._listing:
            options = make_options(self._settings, keychain=self._keychain)
            self._listing = wait_for(_native.Options.list_shards, options, check)
        return self._listing

    def _compare_shards(self) -> None:
        members = self._members or torch_world_members(with_rank(self._settings))
        if self._name_among_peers and members and len(members) > 1:
            compare_over_torch(self._name_among_peers, members, self._list_shards())
            self._name_among_peers = ""

    def _call(self, call: Callable[[_native.Options], T], more: Settings) -> T:
        settings = with_rank(self._settings) | more
        first_rank = settings.get("rank", ["0"]) in (["0"], ["auto"])
        check = (lambda: None) if self._closed else self._check_open
        options = make_options(
            settings, self._list_shards(check), self._mapper, self._load_tokenizer(), self._keychain
        )
        with self._mapper.waited_for() if self._mapper else contextlib.nullcontext():
            return wait_for(call, options, check, show_progress=first_rank)

    def _forget_other_ranks(self) -> None:
        """What was learned before this process joined the others is of one rank alone."""
        settings = with_rank(self._settings)
        ranks = {name: settings.get(name, []) for name in ("rank", "world_size")}
        ranks["launch"] = list(map(str, _native.find_launch()))
        if ranks != self._cached_for:
            self._cached_for, self._lengths, self._start_position = ranks, {}, None

    def _quickest(self, start: Settings) -> Settings:
        """The same start, with any cursors that have been found for it, which saves a replay."""
        self._forget_other_ranks()
        if self._groups and start and start is self._start and self._start_position:
            return {"resume": [self._start_position]}
        return start

    def _until_end_of_loop(self, epoch: int) -> Settings:
        epochs = number_set(self._settings, "epochs")
        return {"epochs": [str(epochs and (epoch // epochs + 1) * epochs)]}

    def _length_at(self, start: Settings, epoch: int) -> tuple[int, int]:
        """The records over all ranks, and this rank's batches, of the epoch that it leads to."""
        start = self._quickest(start)
        lengths = {} if start is not self._start and _goes_back(start) else self._lengths
        if epoch not in lengths:
            # Counts of groups are kept under the fingerprint. Other lengths can do without it.
            cheaper = {} if self._groups else {"fingerprint": ["false"]}
            more = start | cheaper | self._until_end_of_loop(epoch)
            lengths[epoch] = self._call(_native.Options.epoch_length, more)
        return lengths[epoch]

    def _epoch_length(self, ahead: int = 0) -> tuple[int, int]:
        """That of the running or the next loop's epoch, or of one so many epochs after it."""
        loop = self._loop
        # The position has the splits. A peek's are not yet fixed.
        is_running = loop and not loop.abandoned and not self._was_peek(loop)
        start = {"resume": [loop.position()]} if loop and is_running else self._next_start()
        epoch = self._epoch_of(start)
        if ahead:
            start = {"resume": start["resume"]} if "resume" in start else {}
            # Without groups, only a change makes lengths differ, and by the next epoch it is over.
            epoch += ahead if self._groups else 1
            start["start_epoch"] = [str(epoch)]
        return self._length_at(start, epoch)

    @property
    def _batch_rows(self) -> int | None:
        """None where batches differ in their rows."""
        varies = "bucket_boundaries" in self._settings or "token_budget" in self._settings
        return None if varies else number_set(self._settings, "batch_size")

    @property
    def _may_have_fillers(self) -> bool:
        settings = self._settings
        skips = settings.get("on_error") in (["skip"], ["replace"])
        return skips or settings.get("remainder") == ["pad"]

    @property
    def _is_endless(self) -> bool:
        return self._spans or number_set(self._settings, "epochs") == 0

    def _batches_given(self, loop: Loop | None = None) -> int:
        """This rank's batches so far in the epoch, counting a short last step as a whole one."""
        position = loop.position() if loop else self._position()
        stats = (loop.pipeline.stats() if loop else None) or self.stats()
        step_rows = number_in(position, "global_batch_size") // stats["world_size"]
        rows = number_in(position, "epoch_step") * step_rows + number_in(position, "rank_rows")
        return int(rows // (self._batch_rows or 1))

    def _gave_whole_epoch(self, loop: Loop) -> bool:
        """Short of the loop's end, it takes the index to tell, and len() has paid for that."""
        if not self._length_was_asked or self._spans or loop.finished or not loop.given:
            return False
        if loop.pipeline.stats() is None:
            return False
        position = loop.position()
        start = {"resume": [position]} if loop.given > 1 else self._start
        _, length = self._length_at(start, number_in(position, "epoch"))
        return self._batches_given(loop) >= length > 0

    def _was_peek(self, loop: Loop) -> bool:
        if loop.finished or loop.given > (0 if loop.is_epoch else 1):
            return False
        return not self._gave_whole_epoch(loop)

    def _position(self) -> str:
        loop = self._loop
        if loop and loop.abandoned and not loop.repeats and self._gave_whole_epoch(loop):
            self._begin_at(self._next_start(), "it was left")
        if (loop := self._loop) and (loop.taken or not loop.abandoned):
            return loop.position()
        return self._position_at_start()

    def _position_at_start(self) -> str:
        self._forget_other_ranks()
        if self._start_position is None:
            self._start_position = self._call(_open_and_close, self._start_to_look_at()).position()
        return self._start_position

    def _begin_at(self, start: Settings, because: str) -> None:
        loop = self._loop
        self._is_placed &= loop is None or self._was_peek(loop)
        if start is not self._start:
            self._start, self._start_position = start, None
            self._lengths = {} if _goes_back(start) else self._lengths
        self._loop = None
        if loop:
            loop.stop(because)

    def _next_start(self) -> Settings:
        loop = self._loop
        if loop is None or self._was_peek(loop):
            return self._start
        position = loop.position()
        if loop.finished or self._spans:
            return {"resume": [position]}
        epoch = number_in(position, "epoch")
        if not loop.repeats and self._gave_whole_epoch(loop):
            epoch += 1
        elif not loop.repeats and (loop.is_epoch or is_shuffled(self._settings)):
            if self._is_endless:
                return {"resume": [position]}
            epoch += 1
        return {"resume": [position], "start_epoch": [str(epoch)]}

    @property
    def epoch(self) -> int:
        """The epoch of the running loop, or else of the next, from 0.

        Where packed rows or groups span epochs, it is that of this rank's own records, and ranks
        pass to the next at different steps. With span_epochs and no groups it is 0.
        """
        if self._groups and self._spans:
            return epoch_of_splits(self._position()) if self._loop or self._start else 0
        if self._loop and self._loop.abandoned:
            return self._epoch_of(self._next_start())
        return self._epoch_of_position()

    def _epoch_of_position(self) -> int:
        if self._loop is None and "start_epoch" in self._start:
            return int(self._start["start_epoch"][0])
        return number_in(self._position(), "epoch") if self._loop or self._start else 0

    @property
    def step(self) -> int:
        """The steps that have been delivered since the start of training."""
        return number_in(self._position(), "step") if self._loop or self._start else 0

    def set_epoch(self, epoch: int) -> None:
        """Make the next loop read this epoch, and also a loop that has given no batch yet.

        If it is the current one, a running loop and a loaded position stay as they are.
        """
        epoch = whole_number("epoch", epoch, 0)
        if epoch == self._epoch_of_position() or (self._spans and epoch == self.epoch):
            if loop := self._loop:
                loop.repeats_at = loop.taken
            return
        if self._spans:
            raise ValueError(
                "with span_epochs, or with epochs=0 and packing, buckets, a token budget, a filter "
                "or a map, the run is one loop and an epoch does not begin at a step; leave "
                "set_epoch() out"
            )
        start = {"start_epoch": [str(epoch)]}
        # The position has the splits of the first start, which fix the order.
        if resume := self._next_start().get("resume"):
            start["resume"] = resume
        make_options(start)
        self._begin_at(start, "set_epoch() was called")
        self._is_placed = True

    def state_dict(self) -> dict[str, Any]:
        """The position after the batches delivered so far, as a few lines of text.

        Any one rank's is enough to go on from. With packing, buckets, a token budget, a filter or a
        map it also has a cursor for each split that this rank reads, which saves a replay. If
        `splits` was given, each cursor has a key of its own.
        """
        return state_of(self._position(), "splits" in self._settings)

    def load_state_dict(self, state: State) -> None:
        """Make the next loop go on from a position, saved on any number of ranks.

        Args:
            state: A `state_dict()`, or a list of every rank's.

        Raises:
            ValueError: It is damaged, or its data or order differ by more than `allow_changes`
                names. Nothing has changed.
        """
        start = {"resume": [position_in(state)]}
        position = self._call(_open_and_close, start).position()
        self._begin_at(start, "load_state_dict() was called")
        self._forget_other_ranks()
        self._start_position, self._lengths, self._is_placed = position, {}, True

    @property
    def classes(self) -> list[str]:
        """Of a folder of files, the names of its class folders: `classes[label]`.

        It is empty for other data. In a mix, they are those of the first source that has any.
        """
        if self._classes is None:
            options = make_options(self._settings, keychain=self._keychain)
            report = wait_for(lambda given: _native.inspect_shards(given, 0), options)
            self._classes = report["classes"]
        return self._classes

    def stats(self) -> dict[str, Any]:
        """Counts, times and the bottleneck of the loop that is running or ran last.

        `"sources"` lists each source's records, tokens and epochs.
        """
        loop = self._latest
        if loop and (stats := loop.pipeline.stats()):
            return with_transform_time(stats, loop.stream)
        pipeline = self._call(_open_and_close, self._quickest(self._start_to_look_at()))
        return with_transform_time(pipeline.stats() or {}, None)

    def close(self) -> None:
        """Stop the threads. Batches stay valid, and `state_dict` and `stats` still work."""
        self._closed = True
        if loop := self._loop:
            loop.stop("the loader was closed")

    def __iter__(self) -> Iterator[Any]:
        return self._iterate(looks_ahead=False)

    def _iterate(self, looks_ahead: bool) -> LoopIterator:
        self._check_open()
        _torch.refuse_in_worker()
        _callers.refuse_wrong_trainer(is_at_beginning=not self._start and not self._loop)
        self._compare_shards()
        if fit_loop := _callers.lightning_fit_loop():
            _lightning.meet(fit_loop, self)
        if loop := self._loop:
            self._peeks = self._peeks + loop.given if self._was_peek(loop) else 0
            if self._peeks == _PEEKS_TO_WARN:
                warn(UserWarning(_SAME_BATCH))
        self._has_advised |= bool(self._latest and self._latest.taken)
        loop = self._open_loop()
        self._loops_begun += 1
        return LoopIterator(
            loop, partial(self._settle, self._loops_begun, looks_ahead), not self._has_advised
        )

    def _epoch_of(self, start: Settings) -> int:
        if "start_epoch" in start:
            return int(start["start_epoch"][0])
        loop = self._loop
        if loop and not self._was_peek(loop):
            return number_in(loop.position(), "epoch")
        return number_in(self._position_at_start(), "epoch") if start else 0

    def _open_loop(self) -> Loop:
        start, finished = self._next_start(), bool(self._loop and self._loop.finished)
        epoch = self._epoch_of(start)
        self._begin_at(start, "another loop over its loader began")
        pipeline = self._call(_open, self._quickest(start) | self._until_end_of_loop(epoch))

        if finished:
            self._warn_if_over(pipeline.position())
        loop = self._loop = self._latest = Loop(
            pipeline, self._stages.stream(pipeline, self._mapper)
        )
        self._check_open()
        return loop

    def _settle(self, number: int, looks_ahead: bool, loop: Loop) -> Loop:
        """Just before the first batch of the loop with that number."""
        if number != self._loops_begun or self._closed:
            return loop
        fit_loop = _callers.lightning_fit_loop()
        if fit_loop and not _lightning.place(fit_loop, self):
            raise StopIteration
        loop = self._loop or self._open_loop()
        loop.is_epoch = bool(fit_loop)
        loop.looks_ahead = looks_ahead or (loop.is_epoch and _lightning.fetches_ahead(fit_loop))
        return loop

    def _warn_if_over(self, position: str) -> None:
        steps = number_set(self._settings, "steps")
        if 0 < steps <= number_in(position, "step"):
            warn(UserWarning(f"this loop is empty: the loader has reached steps={steps}"))
        elif self._spans:
            warn(UserWarning("this loop is empty: with span_epochs, one loop is the whole run"))

    def __len__(self) -> int:
        """This rank's batches in the whole of the running or the next loop's epoch.

        The first call may build the index. With packing, buckets, a token budget, a filter or a map
        it counts in a pass over the records, and epochs can differ.
        """
        # list(), tqdm and trainers take a TypeError to mean that the length is unknown.
        if self._groups and self._spans:
            raise TypeError(
                "with packing, buckets, a token budget, a filter or a map, and with epochs=0 or "
                "span_epochs, a Loader has no len(): an epoch has no batches of its own"
            )
        try:
            _, length = self._epoch_length()
        except (DamagedError, MismatchError, LimitError) as error:
            if not self._groups:
                raise
            # They ask before the loop, which reports bad data only after every batch before it.
            raise TypeError(f"this Loader has no len(): {error}") from error
        self._length_was_asked = True
        return length

    def __bool__(self) -> bool:
        return True

    if not TYPE_CHECKING:

        @property
        def dataset(self) -> None:
            """Accelerate's skip_first_batches() asks for it."""
            raise AttributeError(_callers.CANNOT_SKIP)

        def __getitem__(self, index: object) -> None:
            raise TypeError(
                "a Loader can be looped over, but not indexed. To give it to a DataLoader, import "
                "torch before making it"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy goes on from the position, as after `load_state_dict`."""
        state = vars(self) | dict.fromkeys(("_start_position", "_loop", "_latest", "_tokenizer"))
        if (loop := self._loop) and not (loop.abandoned and self._was_peek(loop)):
            state |= {"_start": {"resume": [self._position()]}, "_is_placed": True}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lengths={})
        _torch.register_as_dataset(Loader)

    def __repr__(self) -> str:
        settings = {
            name: list(map(without_secrets, texts[:4]))
            for name, texts in self._settings.items()
            if name != "tokenizer_json"
        }
        shown = (
            f"{name}={texts[0] if len(texts) == 1 else texts[:3] + ['...'] * (len(texts) > 3)!r}"
            for name, texts in settings.items()
        )
        return f"<headrace.Loader {' '.join(shown)}>"
