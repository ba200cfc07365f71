"""torchtitan: `config.dataloader = DataLoader.Config(files="data/train")`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torchtitan.components.data.loader import BaseDataLoader
from torchtitan.components.data.types import TokenizedTrainingMicrobatch
from torchtitan.components.loss import IGNORE_INDEX

from .._errors import InvalidError, UnsupportedError
from .._loader import Loader
from .._options import quoted


class DataLoader(BaseDataLoader):  # type: ignore[misc]
    """Stored tokens, packed end to end into microbatches. No label crosses documents."""

    @dataclass(kw_only=True, slots=True)
    class Config(BaseDataLoader.Config):  # type: ignore[misc]
        files: Any
        """As for a headrace.Loader: a path, a pattern, a list of them, or a list of Sources."""

        key: str = "tokens"
        """What the records store their token ids under."""

        seed: int = 42
        shuffle: bool = True
        repeat: bool = True

        options: dict[str, Any] = field(default_factory=dict)
        """More keywords of the Loader, such as end_of_document, token_type or allow_changes."""

    def __init__(
        self,
        config: Config,
        *,
        dp_world_size: int,
        dp_rank: int,
        max_context_length: int,
        num_tokens_per_microbatch: int,
        **unused: Any,
    ) -> None:
        if config.max_num_documents is not None:
            raise UnsupportedError("Headrace cannot keep to max_num_documents; unset it")
        rows, left_over = divmod(num_tokens_per_microbatch, max_context_length)
        if left_over:
            raise InvalidError(
                f"a microbatch has {num_tokens_per_microbatch} tokens, but must be a multiple of "
                f"max_context_length, which is {max_context_length}"
            )
        self._mtp_layers = config.num_mtp_layers
        defaults: dict[str, Any] = {"pack": "split", "shuffle": config.shuffle, "seed": config.seed}
        self.loader = Loader(
            config.files,
            {"tokens": f"int64[-1],from={quoted(config.key)}"},
            batch_size=rows,
            # One more, which is only a label.
            pack_length=max_context_length + 1,
            segment_ids="segments",
            position_ids="positions",
            remainder="pad",
            epochs=0 if config.repeat else 1,
            rank=dp_rank,
            world_size=dp_world_size,
            framework="torch",
            **defaults | config.options,
        )

    def _count_tokens(self, labels: Any, positions: Any, padding: Any) -> tuple[Any, Any]:
        targets = labels != IGNORE_INDEX
        if not self._mtp_layers:
            return targets.sum(), (~padding).sum()[None]
        from torchtitan.models.deepseek_v3.mtp import get_mtp_token_counts

        counts: tuple[Any, Any] = get_mtp_token_counts(
            target_mask=targets,
            positions=positions,
            padding_mask=padding,
            num_mtp_layers=self._mtp_layers,
        )
        return counts

    def _microbatch(self, batch: dict[str, Any]) -> Any:
        tokens, segments = batch["tokens"], batch["segments"] * batch["__valid__"][:, None]
        padding = segments[:, :-1] == 0
        has_label = (segments[:, 1:] == segments[:, :-1]) & ~padding
        labels = torch.where(has_label, tokens[:, 1:], IGNORE_INDEX).flatten()
        # torchtitan starts a document wherever the position is 0, and a row's padding is just one.
        positions = torch.where(
            padding, padding.cumsum(1) - 1, batch["positions"][:, :-1]
        ).flatten()
        loss_counts, routing_counts = self._count_tokens(labels, positions, padding.flatten())
        return TokenizedTrainingMicrobatch(
            input=tokens[:, :-1].flatten(),
            labels=labels,
            positions=positions,
            padding_mask=padding.flatten(),
            loss_token_counts=loss_counts,
            routing_token_counts=routing_counts,
        )

    def __iter__(self) -> Iterator[Any]:
        return map(self._microbatch, self.loader)

    def state_dict(self) -> dict[str, Any]:
        return self.loader.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict:
            self.loader.load_state_dict(state_dict)

    def close(self) -> None:
        self.loader.close()
