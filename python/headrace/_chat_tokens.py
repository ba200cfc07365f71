"""From a rendered chat to ids and labels, in such a way that what a message spells stays text.

A message's special tokens get GUARD before them. After rendering, the special tokens with no guard
are the template's own. Each of those becomes an alias, and the tokenizer matches only aliases.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from ._errors import MismatchError

IGNORED = -100
GUARD = "\udb7f"  # Half of a surrogate pair, which valid text never has.
_ALIAS = "\U0010fffe"  # A noncharacter. An alias is this, and then the token.

Ids = npt.NDArray[np.int32]


class Sample(NamedTuple):
    text: str
    learned: list[tuple[int, int]]  # Ranges of characters, in order.


def any_of(strings: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(strings, key=lambda string: (-len(string), string))
    return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")


class Encoder:
    """Has a tokenizer of its own, which nothing changes, so any thread may use it."""

    def __init__(self, tokenizer_json: str) -> None:
        import tokenizers

        # The template writes BOS itself, and a post-processor would also trim the offsets.
        parts = json.loads(tokenizer_json)
        parts |= {"post_processor": None, "truncation": None, "padding": None}
        self._tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(parts))
        added = self._tokenizer.get_added_tokens_decoder()
        special = {id_: token for id_, token in added.items() if token.special}
        self.added = tuple(token.content for token in added.values() if token.content.strip())
        self.special = frozenset(token.content for token in special.values())
        self._pattern = any_of(self.special)

        self._tokenizer.encode_special_tokens = True
        self._tokenizer.add_tokens(
            [
                tokenizers.AddedToken(
                    _ALIAS + token.content,
                    single_word=token.single_word,
                    lstrip=token.lstrip,
                    rstrip=token.rstrip,
                    normalized=token.normalized,
                )
                for token in special.values()
            ]
        )
        self._real_ids = np.arange(max(self._tokenizer.get_vocab().values()) + 1, dtype=np.int32)
        for id_, token in special.items():
            self._real_ids[self._tokenizer.token_to_id(_ALIAS + token.content)] = id_

    def guard(self, text: str, matched: Collection[str]) -> str:
        """Keeps the special tokens in a message's text from matching, except those in `matched`."""
        return self._pattern.sub(lambda m: m[0] if m[0] in matched else GUARD + m[0], text)

    def _with_aliases(self, text: str) -> str:
        def rename(match: re.Match[str]) -> str:
            is_guarded = text.endswith(GUARD, 0, match.start())
            return match[0] if is_guarded else _ALIAS + match[0]

        return self._pattern.sub(rename, text).replace(GUARD, "")

    def encode(self, sample: Sample) -> tuple[Ids, Ids]:
        """The ids and the labels. A token is learned if any of its characters is."""
        cuts = [0, *(cut for span in sample.learned for cut in span), len(sample.text)]
        pieces = [self._with_aliases(sample.text[start:end]) for start, end in pairwise(cuts)]
        text = "".join(pieces)
        # Unlike encode, this lets other threads run.
        [encoding] = self._tokenizer.encode_batch([text], add_special_tokens=False)
        with_aliases = np.array(encoding.ids, dtype=np.int32)
        ids = self._real_ids[with_aliases]
        if np.count_nonzero(ids != with_aliases) != text.count(_ALIAS) - sample.text.count(_ALIAS):
            raise MismatchError(
                "the tokenizer does not match a special token where the chat template wrote it, "
                "as happens to one that is marked as normalized or single_word"
            )

        labels = np.full_like(ids, IGNORED)
        tokens, characters = range(len(ids)), encoding.token_to_chars
        bounds = list(accumulate(map(len, pieces)))
        for start, end in zip(bounds[:-1:2], bounds[1::2], strict=True):
            first = bisect_right(tokens, start, key=lambda token: characters(token)[1])
            last = bisect_left(tokens, end, key=lambda token: characters(token)[0])
            labels[first:last] = ids[first:last]
        return ids, labels
