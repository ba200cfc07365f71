"""Transformers: a Trainer that takes a Loader as its train_dataset or eval_dataset."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate.utils import gather_object, recursively_apply
from transformers.trainer import TRAINER_STATE_NAME
from transformers.trainer_utils import has_length

from .._errors import InvalidError, MismatchError
from .._loader import Loader
from .accelerate import VALID, PreparedLoader, gather_rows

_USUAL_COLLATORS = (transformers.DataCollatorWithPadding, transformers.DefaultDataCollator)
_DEFAULT_BATCH_SIZE = transformers.TrainingArguments.per_device_train_batch_size
_IGNORED_LABEL = -100

# A model takes these as **kwargs, so its signature does not name them.
_BOUNDS = ("cu_seq_lens_q", "cu_seq_lens_k")
_LONGEST = ("max_length_q", "max_length_k")
_KEYWORDS = ("shift_labels", *_BOUNDS, *_LONGEST)

# Without this method, Trainer takes every epoch to be as long as the first.
_EPOCHS_MAY_DIFFER = hasattr(transformers.Trainer, "_run_epoch")


class _OnlyFillers(dict[str, Any]):
    """One row that counts for nothing. A process with no records must still take its step."""


def _takes_keywords(model: Any) -> bool:
    parameters = inspect.signature(model.forward).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def _uncounted(inputs: Any) -> Any:
    if not isinstance(inputs, _OnlyFillers):
        return inputs
    labels = inputs.keys() & {"labels", "shift_labels"}
    return inputs | {name: torch.full_like(inputs[name], _IGNORED_LABEL) for name in labels}


class _Batches(PreparedLoader):
    """As a model takes them: without filler rows, and without columns that it has no name for."""

    def __init__(self, trainer: Trainer, loader: Loader) -> None:
        super().__init__(trainer.accelerator, loader)
        collator = trainer.data_collator
        if (
            collator is not transformers.default_data_collator
            and type(collator) not in _USUAL_COLLATORS
        ):
            raise InvalidError(
                "a Loader gives whole batches, so the data_collator would never run; leave it out, "
                "and give what it does beyond padding to the Loader, as transform="
            )
        trainer._set_signature_columns_if_needed()
        self._columns = trainer._signature_columns if trainer.args.remove_unused_columns else None
        self._takes_keywords = _takes_keywords(trainer.model)
        if self._columns and self._takes_keywords:
            self._columns = [*self._columns, *_KEYWORDS]
        self._bounds_name = loader._settings.get("cu_seqlens", [""])[-1]
        if self._bounds_name and trainer.args.n_gpu > 1:
            raise InvalidError(
                "DataParallel would cut cu_seqlens apart; start a process for each GPU, as "
                "torchrun does"
            )
        self._rows = self._records = 0  # Of the latest batch.
        self._spare: dict[str, Any] | None = None

    def __len__(self) -> int:
        if self.loader._groups and not _EPOCHS_MAY_DIFFER:
            raise TypeError("this version of Trainer would cut a longer epoch short")
        return len(self.loader)

    def set_epoch(self, epoch: int) -> None:
        """The loader counts its own. With no len(), Trainer starts from 0 again when it resumes."""

    def _with_attention_keywords(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        """Without them, FlashAttention sees across the documents in a batch of several rows."""
        if not self._takes_keywords or not batch.keys() >= {self._bounds_name, "max_seqlen"}:
            return dict(batch)
        bounds = dict.fromkeys(_BOUNDS, batch[self._bounds_name])
        return dict(batch) | bounds | dict.fromkeys(_LONGEST, batch["max_seqlen"])

    def _select(self, inputs: dict[str, Any], valid: torch.Tensor, rows: list[int]) -> Any:
        chosen = {
            name: column[rows] if getattr(column, "shape", ())[:1] == valid.shape else column
            for name, column in inputs.items()
        }
        if self._bounds_name:
            # Packed fillers come last, so the rows that stay are the first.
            for name in inputs.keys() & {self._bounds_name, *_BOUNDS}:
                bounds = inputs[name]
                chosen[name] = bounds[bounds <= bounds[-1] // len(valid) * len(rows)]
        return chosen

    def _finish(self, batch: Any) -> Any:
        batch = super()._finish(batch)
        if not isinstance(batch, Mapping):
            raise TypeError(f"Trainer takes batches that are dicts, not {type(batch).__name__}")
        valid = self._valid
        if valid is None and self.loader._may_have_fillers:
            raise InvalidError(f"the transform must keep the column {VALID}, which marks fillers")
        batch = self._with_attention_keywords(batch)
        wanted = self._columns or batch.keys() - {VALID}
        inputs = {name: column for name, column in batch.items() if name in wanted}
        self._rows = self._records = next(map(len, filter(torch.is_tensor, inputs.values())), 0)
        if valid is None:
            return inputs
        kept = valid.nonzero()[:, 0].tolist()
        if self._spare is None or self.is_only_batch:
            self._keep_spare(self._select(inputs, valid, kept[:1]) if kept else None)
        if len(kept) == len(valid):
            return inputs
        self._records, self._rows = len(kept), max(len(kept), 1)
        if kept:
            return self._select(inputs, valid, kept)
        return _OnlyFillers(self._spare or self._select(inputs, valid, [0]))

    def _keep_spare(self, row: dict[str, Any] | None) -> None:
        """A record to run in place of fillers, which may have no tokens and so break a model."""
        if self.is_only_batch:
            # A pickled tensor would come back on its sender's GPU.
            row = row and {name: v.cpu() if torch.is_tensor(v) else v for name, v in row.items()}
            row = next(filter(None, gather_object([row])), None)
        self._spare = row

    def gather_for_metrics(self, data: Any) -> Any:
        def gather(tensor: torch.Tensor) -> Any:
            # Trainer repeats the loss by its own batch size, as the weight of a whole batch.
            if tensor.ndim == 1 and len(tensor) != self._rows:
                tensor = tensor[:1].expand(self._rows)
            return gather_rows(self.accelerator, torch.atleast_1d(tensor)[: self._records])

        return recursively_apply(gather, data)


class HeadracePosition(transformers.TrainerCallback):  # type: ignore[misc]
    """Keeps the position in trainer_state.json, which is in every checkpoint."""

    def on_step_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if isinstance(batches := parts["train_dataloader"], _Batches):
            state.stateful_callbacks[type(self).__name__] = batches.loader.state_dict()


def _updates(batches: int, args: Any) -> int:
    """The optimizer's steps."""
    return math.ceil(batches / int(args.gradient_accumulation_steps))


def _has_epochs(loader: Loader) -> bool:
    return not loader._is_endless and (_EPOCHS_MAY_DIFFER or not loader._groups)


def _resume(loader: Loader, state: Any, args: Any) -> None:
    if args.ignore_data_skip:
        if not loader._spans:
            loader.set_epoch(int(state.epoch))
        return
    if not (position := state.stateful_callbacks.get(HeadracePosition.__name__)):
        raise InvalidError(
            "the checkpoint has no position of a Loader, so it is from a run on other data; "
            "set ignore_data_skip=True to begin with a whole epoch"
        )
    loader.load_state_dict(position)
    if not _has_epochs(loader) or not has_length(loader):
        return
    if loader._batches_given() >= len(loader):
        loader.set_epoch(loader.epoch + 1)
    given, accumulation = loader._batches_given(), args.gradient_accumulation_steps
    epoch_updates = max(_updates(len(loader), args), 1)
    updates = given // accumulation if _EPOCHS_MAY_DIFFER else state.global_step % epoch_updates
    if given != updates * accumulation:
        raise MismatchError(
            f"Trainer resumes {updates * accumulation} batches into the epoch, but the Loader's "
            f"position is {given} batches into it; keep the rows of an optimizer step as they "
            "were, which are batch_size x processes x gradient_accumulation_steps"
        )


def _updates_in(loader: Loader, epochs: float, args: Any) -> int:
    """So many epochs, from the start of the loader's current one. The last may be a fraction."""
    return sum(
        math.ceil(min(epochs - ahead, 1) * _updates(loader._epoch_length(ahead)[1], args))
        for ahead in range(math.ceil(epochs))
    )


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """Transformers' Trainer, with every record once an epoch, and a resume that replays nothing.

    Other datasets work as they always do. For another trainer of that family, list both as bases:

        class MyTrainer(Trainer, transformers.Seq2SeqTrainer): ...
    """

    # Trainer works out its last step, and where it resumes, from one len(). Packed epochs differ,
    # and so do those of a run that was changed. So the next four methods ask the loader instead.

    _with_epochs: Loader | None = None  # The one being trained on, if it can tell their lengths.

    def _inner_training_loop(self, *arguments: Any, **keywords: Any) -> Any:
        loader, checkpoint = self.train_dataset, keywords.get("resume_from_checkpoint")
        self._with_epochs, self._first_epoch, self._first_step = None, 0, 0
        if isinstance(loader, Loader):
            if checkpoint and (path := Path(checkpoint, TRAINER_STATE_NAME)).is_file():
                state = transformers.TrainerState.load_from_json(path)
                self._first_epoch, self._first_step = int(state.epoch or 0), state.global_step
                if state.global_step > 0:
                    _resume(loader, state, self.args)
            if _EPOCHS_MAY_DIFFER and _has_epochs(loader) and has_length(loader):
                self._with_epochs = loader
        return super()._inner_training_loop(*arguments, **keywords)

    def set_initial_training_values(self, args: Any, *arguments: Any, **keywords: Any) -> Any:
        values = super().set_initial_training_values(args, *arguments, **keywords)
        if not (loader := self._with_epochs):
            return values
        epochs, *others, max_steps = values
        if args.max_steps < 0:
            done = _updates(loader._batches_given(), args) if self._first_step else 0
            left = _updates_in(loader, args.num_train_epochs - self._first_epoch, args) - done
            max_steps = self._first_step + max(left, 0)
        elif loader._groups or self._first_step:
            epochs = sys.maxsize
        return epochs, *others, max_steps

    def _init_training_state(
        self, max_steps: int, epoch_updates: int, epochs: int, *arguments: Any
    ) -> Any:
        start = super()._init_training_state(max_steps, epoch_updates, epochs, *arguments)
        if not (loader := self._with_epochs) or not self._first_step:
            return start
        is_over = self._first_step >= max_steps
        return epochs if is_over else self._first_epoch, loader._batches_given()

    def _run_epoch(self, **keywords: Any) -> Any:
        if loader := self._with_epochs:
            keywords["steps_in_epoch"] = len(loader)
            keywords["num_update_steps_per_epoch"] = _updates(len(loader), self.args)
        return super()._run_epoch(**keywords)

    def get_train_dataloader(self) -> Any:
        loader = self.train_dataset
        if not isinstance(loader, Loader):
            return super().get_train_dataloader()
        if rows := loader._batch_rows:
            self._take_batch_size(rows)
        if not any(isinstance(each, HeadracePosition) for each in self.callback_handler.callbacks):
            self.add_callback(HeadracePosition)
        return self._batches(loader)

    def _take_batch_size(self, rows: int) -> None:
        """Trainer only reports its own, but DeepSpeed is configured from it."""
        args = self.args
        if (
            rows != args.train_batch_size
            and args.per_device_train_batch_size != _DEFAULT_BATCH_SIZE
        ):
            raise InvalidError(
                f"the Loader has batch_size={rows}, but per_device_train_batch_size asks for "
                f"{args.train_batch_size} rows; set only the Loader's"
            )
        args.per_device_train_batch_size = max(rows // max(args.n_gpu, 1), 1)
        self._train_batch_size = rows

    def _batches(self, loader: Loader) -> _Batches:
        if self.args.world_size > 1 and loader._settings.get("remainder") == ["short"]:
            raise InvalidError(
                'with remainder="short" the processes may get unequal numbers of batches, and '
                'Trainer would hang; use remainder="pad", whose filler rows it leaves out'
            )
        return _Batches(self, loader)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        named = self.eval_dataset[eval_dataset] if isinstance(eval_dataset, str) else eval_dataset
        loader = self.eval_dataset if named is None else named
        if isinstance(loader, Loader):
            return self._batches(loader)
        return super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if not isinstance(test_dataset, Loader):
            return super().get_test_dataloader(test_dataset)
        return self._batches(test_dataset)

    def num_examples(self, dataloader: Any) -> int:
        if isinstance(dataloader, _Batches):
            return dataloader.loader._epoch_length()[0]
        return int(super().num_examples(dataloader))

    def evaluation_loop(self, *arguments: Any, **keywords: Any) -> Any:
        # Trainer may have kept the method from before a loader was prepared.
        if isinstance(arguments[0] if arguments else keywords["dataloader"], _Batches):
            self.gather_function = self.accelerator.gather_for_metrics
        return super().evaluation_loop(*arguments, **keywords)

    def _get_num_items_in_batch(self, batch_samples: list[Any], device: Any) -> Any:
        count = super()._get_num_items_in_batch(list(map(_uncounted, batch_samples)), device)
        self._loss_is_a_share = count is not None and self.args.average_tokens_across_devices
        # The loss is divided by this, and in an epoch's last step all ranks may have only fillers.
        return count.clamp(min=1) if torch.is_tensor(count) else count

    def prediction_step(self, model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        self._loss_is_a_share = False
        loss, *rest = super().prediction_step(model, inputs, *arguments, **keywords)
        # Shares are weighed by their tokens already, and must not be again by their rows.
        is_ours = isinstance(self.accelerator.gradient_state.active_dataloader, _Batches)
        if is_ours and self._loss_is_a_share and loss is not None:
            loss = self.accelerator.reduce(loss * (not isinstance(inputs, _OnlyFillers)), "mean")
        return loss, *rest

    def training_step(self, model: Any, inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        if not isinstance(inputs, _OnlyFillers):
            return super().training_step(model, inputs, *arguments, **keywords)
        # On the instance, so that it also wraps a subclass's compute_loss.
        compute_loss = self.compute_loss
        self.compute_loss: Any = lambda *given, **named: 0 * compute_loss(*given, **named)
        try:
            return super().training_step(model, inputs, *arguments, **keywords)
        finally:
            del self.compute_loss
