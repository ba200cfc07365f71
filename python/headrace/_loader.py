"""The loader: options, and where the next loop begins. Each loop has a pipeline of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from . import _native, _torch
from ._columns import wrap_column
from ._errors import ClosedError, DamagedError, LimitError, MismatchError
from ._loop import Loop, LoopIterator
from ._options import (
    Features,
    Files,
    Path,
    Settings,
    make_options,
    position_in,
    settings_from,
    whole_number,
)
from ._ranks import group_settings, with_rank
from ._streams import Batches, Stream, warn
from ._waiting import wait_for

if TYPE_CHECKING:
    from ._transform import Transform

T = TypeVar("T")

_START_OPTIONS = ("resume", "start_step", "start_epoch")


def _open(options: _native.Options) -> _native.Pipeline:
    return _native.Pipeline(options, wrap_column)


def _open_and_close(options: _native.Options) -> _native.Pipeline:
    pipeline = _open(options)
    pipeline.close()
    return pipeline


def _number_in(position: str, name: str) -> int:
    return int(position.split(f" {name}=", 1)[1].split(" ", 1)[0])


class Loader:
    """Batches from shards. One `for` loop is one epoch, and the next loop is the next epoch.

    A batch is a dict of arrays over the engine's memory, valid for as long as you refer to them.
    Bytes columns are `Bytes`, and ragged ones `Ragged`. A loop after `break` starts that epoch
    again; the first loop after `load_state_dict` goes on from the position.

    Args:
        files: Shards to read: a path, folder, glob, comma list, name-{000..127} or name@128, or
            a list of those.
        features: The columns, as {"ids": "int64[-1]"} or ["ids:int64[-1]"]. `inspect` suggests
            them. With none, a batch has one bytes column, "record".
        format: How records are framed. "auto" decides for each shard, by its content.
        compression: How shards are compressed. "auto" decides likewise.
        batch_size: Rows in a batch, on this rank.
        remainder: What becomes of records that do not fill a last step: a "short" batch (the
            default on one rank), "drop", or "pad" with rows that the column "__valid__" marks.
            Several ranks must choose.
        drop_remainder: The same as remainder="drop".
        shuffle: True is "auto": "blocks" where every shard can seek, else "stream". "stream"
            interleaves shuffled shards and "blocks" draws small ranges from all over the data;
            both then shuffle in windows. "full" permutes all records.
        shuffle_buffer: The window that is shuffled together: records, or a size such as "256MiB".
        seed: Fixes the order. Each epoch has a new one.
        file_parallelism: Shards that "stream" interleaves.
        file_shift_ratio: "stream" rotates the shuffled shards left by this share of their number.
        epochs: Epochs in one loop: it ends on a multiple of this. 0 makes it endless.
        steps: Stop on reaching this step, counted from the start of training. Later loops are
            empty. 0 sets no limit.
        span_epochs: Fill an epoch's last batch from the next. The whole run is then one loop.
        resume: Go on from a `state_dict`, or from a position that the command saved.
        start_step: Begin at this step, counted from the start of training.
        start_epoch: Begin with this epoch, counted from 0.
        rank: This process's place among the data-parallel ranks. "auto" asks torch.distributed,
            then torchrun, Slurm or Open MPI, for world_size too. With several processes, this or
            `group` is required.
        world_size: The data-parallel ranks.
        group: Gives rank and world_size: the data-parallel ProcessGroup, DeviceMesh or mpi4py
            communicator.
        global_batch_size: Rows in a step. By default batch_size x world_size; with gradient
            accumulation, a multiple of that.
        splits: The parts of an epoch that are shuffled apart. By default, the world size at the
            first start.
        on_error: "skip" turns a damaged or unfit record into a filler row, which the column
            "__valid__" marks, and gives a `SkippedRecordWarning`.
        skip_limit: Fail when this rank skips more records than this in one epoch.
        record_size_limit: Refuse a record that declares more bytes than this.
        threads: Threads that read and build. By default, this rank's share of the CPUs.
        io_engine: How files are read. "auto" takes io_uring where the system allows it.
        direct: Read past the page cache, where the file system allows it.
        memory_limit: The most memory for records and batches, those that you hold included. By
            default, this rank's share of half the machine.
        index_dir: Where indexes are kept. By default $HEADRACE_INDEX_DIR, else the user's cache.
        framework: "torch" gives tensors over the same memory.
        transform: `transform(batch, rng)` runs on each batch, on a pool of threads, and the loop
            gets its results in order. `rng` is a NumPy Generator that seed and step fix.
        transform_threads: The size of that pool. By default the same as `threads`.
        feature: The command's name for `features`.
        file_pattern: RecordInput's name for `files`.
        compression_type: RecordInput's name for `compression`.
        file_buffer_size: RecordInput's name for `shuffle_buffer`.
        file_random_seed: RecordInput's name for `seed`.
        file_shuffle_shift_ratio: RecordInput's name for `file_shift_ratio`.

    Raises:
        TypeError, ValueError: A keyword or a feature is wrong.
        FileNotFoundError: A shard is missing.
    """

    def __init__(
        self,
        files: Files | None = None,
        features: Features | None = None,
        *,
        format: str = "auto",
        compression: str = "auto",
        batch_size: int = 32,
        remainder: Literal["short", "drop", "pad"] | None = None,
        drop_remainder: bool = False,
        shuffle: bool | Literal["none", "stream", "blocks", "full", "auto"] = False,
        shuffle_buffer: int | str = 10_000,
        seed: int = 0,
        file_parallelism: int = 16,
        file_shift_ratio: float = 0,
        epochs: int = 1,
        steps: int = 0,
        span_epochs: bool = False,
        resume: Mapping[str, Any] | str | None = None,
        start_step: int = 0,
        start_epoch: int | None = None,
        rank: int | Literal["auto"] | None = None,
        world_size: int | Literal["auto"] | None = None,
        group: object = None,
        global_batch_size: int | None = None,
        splits: int | None = None,
        on_error: Literal["fail", "skip"] = "fail",
        skip_limit: int = 1000,
        record_size_limit: int | str = "1GiB",
        threads: int | None = None,
        io_engine: Literal["auto", "io_uring", "pread"] = "auto",
        direct: bool = False,
        memory_limit: int | str | None = None,
        index_dir: Path | None = None,
        framework: Literal["numpy", "torch"] = "numpy",
        transform: Transform | None = None,
        transform_threads: int | None = None,
        feature: Features | None = None,
        file_pattern: Files | None = None,
        compression_type: str | None = None,
        file_buffer_size: int | str | None = None,
        file_random_seed: int | None = None,
        file_shuffle_shift_ratio: float | None = None,
    ) -> None:
        settings = settings_from(dict(locals()))
        if group is not None:
            if rank is not None or world_size is not None:
                raise TypeError("give group, or rank and world_size, but not both")
            settings |= group_settings(group)
        if framework not in ("numpy", "torch"):
            raise ValueError(
                f'framework must be "numpy" or "torch", not {framework!r}; '
                "JAX and TensorFlow take the NumPy arrays"
            )
        if transform is not None and not callable(transform):
            raise TypeError(f"transform must be a function, not {type(transform).__name__}")
        if transform_threads is not None:
            transform_threads = whole_number("transform_threads", transform_threads, 1)

        # The next loop begins at _start, unless there has been a _loop since that was set.
        self._start = {name: settings.pop(name) for name in _START_OPTIONS if name in settings}
        self._start_position: str | None = None
        self._loop: Loop | None = None
        self._latest: _native.Pipeline | None = None
        self._settings = settings
        self._framework = framework
        self._transform = transform
        self._transform_threads = transform_threads
        self._length: int | None = None
        self._closed = False
        self._converter()
        _torch.register_as_dataset(Loader)
        self._check_options()

    def _converter(self) -> Callable[[dict[str, Any]], dict[str, Any]] | None:
        return _torch.tensor_converter() if self._framework == "torch" else None

    def _check_options(self) -> None:
        """Open a pipeline, but only as far as the index."""
        options = make_options(with_rank(self._settings) | self._start)
        options.cancel()
        try:
            wait_for(_open_and_close, options)
        except ClosedError:
            pass
        except (DamagedError, MismatchError, LimitError) as error:
            # Bad data is the loop's to report, wherever in a shard it is.
            if error.shard is None:
                raise

    def _check_open(self) -> None:
        if self._closed:
            raise ClosedError("the loader is closed")

    def _call(self, call: Callable[[_native.Options], T], more: Settings) -> T:
        settings = with_rank(self._settings) | more
        first_rank = settings.get("rank", ["0"]) in (["0"], ["auto"])
        check = (lambda: None) if self._closed else self._check_open
        return wait_for(call, make_options(settings), check, show_progress=first_rank)

    def _position(self) -> str:
        if loop := self._loop:
            return loop.stream.position()
        if self._start_position is None:
            self._start_position = self._call(_open_and_close, self._start).position()
        return self._start_position

    def _begin_at(self, start: Settings, because: str) -> None:
        loop = self._loop
        self._start, self._start_position, self._loop = start, None, None
        if loop:
            loop.stop(because)

    def _next_start(self) -> Settings:
        loop = self._loop
        if loop is None:
            return self._start
        position = loop.stream.position()
        if loop.finished or "span_epochs" in self._settings:
            return {"resume": [position]}
        return {"resume": [position], "start_epoch": [str(_number_in(position, "epoch"))]}

    @property
    def epoch(self) -> int:
        """The epoch that is running or that the next loop reads, from 0."""
        if self._loop is None and "start_epoch" in self._start:
            return int(self._start["start_epoch"][0])
        return _number_in(self._position(), "epoch") if self._loop or self._start else 0

    @property
    def step(self) -> int:
        """The steps that have been delivered since the start of training."""
        return _number_in(self._position(), "step") if self._loop or self._start else 0

    def set_epoch(self, epoch: int) -> None:
        """Make the next loop read this epoch. If it is the current one, nothing changes."""
        epoch = whole_number("epoch", epoch, 0)
        if epoch == self.epoch:
            return
        if "span_epochs" in self._settings:
            raise ValueError("with span_epochs, an epoch does not begin at a step")
        start = {"start_epoch": [str(epoch)]}
        # The position has the splits of the first start, which fix the order.
        if resume := self._next_start().get("resume"):
            start["resume"] = resume
        make_options(start)
        self._begin_at(start, "set_epoch() was called")

    def state_dict(self) -> dict[str, Any]:
        """The position after the batches delivered so far: small, and the same on every rank."""
        return {"position": self._position()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next loop go on from a position, saved on any number of ranks.

        Raises:
            ValueError: It is damaged, or is for other data or another order. Nothing has changed.
        """
        start = {"resume": [position_in(state)]}
        position = self._call(_open_and_close, start).position()
        self._begin_at(start, "load_state_dict() was called")
        self._start_position, self._length = position, None

    def stats(self) -> dict[str, Any]:
        """Counts, times and the bottleneck of the loop that is running or ran last."""
        stats = self._latest.stats() if self._latest else None
        return stats or self._call(_open_and_close, self._next_start()).stats() or {}

    def close(self) -> None:
        """Stop the threads. Batches stay valid, and `state_dict` and `stats` still work."""
        self._closed = True
        if loop := self._loop:
            loop.stop("the loader was closed")

    def _stream(self, pipeline: _native.Pipeline, threads: int) -> Stream:
        batches = Batches(pipeline, self._converter())
        if self._transform is None:
            return batches
        from ._transform import Transformed

        return Transformed(batches, self._transform, self._transform_threads or threads)

    def __iter__(self) -> Iterator[Any]:
        self._check_open()
        _torch.refuse_in_worker()
        epoch, finished = self.epoch, bool(self._loop and self._loop.finished)
        self._begin_at(self._next_start(), "another loop over its loader began")
        epochs = int(self._settings.get("epochs", ["1"])[0])
        end = epochs and (epoch // epochs + 1) * epochs
        pipeline = self._call(_open, self._start | {"epochs": [str(end)]})

        stats = pipeline.stats() or {}
        if stats["mixing_warning"] and self._latest is None and stats["rank"] == 0:
            warn(UserWarning(stats["mixing_warning"]))
        if finished:
            self._warn_if_over(pipeline.position())
        loop = Loop(pipeline, self._stream(pipeline, stats["threads"]))
        self._loop, self._latest = loop, pipeline
        iterator = LoopIterator(loop)
        self._check_open()
        return iterator

    def _warn_if_over(self, position: str) -> None:
        steps = int(self._settings.get("steps", ["0"])[0])
        if "span_epochs" in self._settings:
            warn(UserWarning("this loop is empty: with span_epochs, one loop is the whole run"))
        elif 0 < steps <= _number_in(position, "step"):
            warn(UserWarning(f"this loop is empty: the loader has reached steps={steps}"))

    def __len__(self) -> int:
        """This rank's batches in a whole epoch. The first call may build the index."""
        if self._length is None:
            self._length = self._call(_native.Options.epoch_batches, self._next_start())
        return self._length

    def __bool__(self) -> bool:
        return True

    if not TYPE_CHECKING:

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
        start = {"resume": [self._position()]} if self._loop else self._start
        unset = dict.fromkeys(("_start_position", "_loop", "_latest", "_length"))
        return vars(self) | unset | {"_start": start}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _torch.register_as_dataset(Loader)

    def __repr__(self) -> str:
        shown = (
            f"{name}={texts[0] if len(texts) == 1 else texts[:3] + ['...'] * (len(texts) > 3)!r}"
            for name, texts in self._settings.items()
        )
        return f"<headrace.Loader {' '.join(shown)}>"
