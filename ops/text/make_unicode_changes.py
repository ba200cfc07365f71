"""Write unicode_changes.h: the characters that tokenizers 1.x knows better than 0.23 does.

It has Unicode 17.0 for normalization, 16.0 for punctuation, and that of its Rust compiler for case
and digits. Run this with tokenizers 1.0.1 from PyPI; the ids must not change.
"""

import json
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tokenizers

# As in enum hr_trait, in unicode.h.
NUMERIC, PUNCTUATION, UPPER, COMBINING = 1 << 1, 1 << 2, 1 << 8, 1 << 9
NOT_NFD, NOT_NFKD, NOT_NFC, NOT_NFKC, COMPOSES = (1 << bit for bit in range(10, 15))

CHARACTERS = [chr(code) for code in range(0x80, 0x110000) if not 0xD800 <= code < 0xE000]


def probe(**parts: Any) -> Callable[[list[str]], list[str]]:
    """What the steps make of each text. The model gives back its bytes, and 0 after each word."""
    flags = dict.fromkeys(["special", "normalized", "lstrip", "rstrip", "single_word"], False)
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)}
    model = {"vocab": vocabulary, "merges": [], "byte_fallback": True, "end_of_word_suffix": "\0"}
    separator = {"id": 1, "content": "<0x01>", **flags}
    file = {"version": "1.0", "added_tokens": [separator], "model": model, **parts}
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(file)).compile()
    return lambda texts: bytes(tokenizer.encode("<0x01>".join(texts)).ids).decode().split("\1")


def normalized(kind: str, texts: list[str]) -> list[str]:
    return [text[:-1] for text in probe(normalizer={"type": kind})(texts)]


def old_traits() -> list[int]:
    table = Path(__file__).with_name("unicode_table.h").read_text()
    runs = [(int(a, 16), int(b, 16)) for a, b in re.findall(r"\{(0x\w+),(0x\w+)\}", table)]
    ends = [*(first for first, _ in runs[1:]), 0x110000]
    return [bits for (first, bits), end in zip(runs, ends, strict=True) for _ in range(first, end)]


def new_traits(old: list[int]) -> list[int]:
    found: dict[int, Iterable[bool]] = {}
    forms = {NOT_NFD: "NFD", NOT_NFKD: "NFKD", NOT_NFC: "NFC", NOT_NFKC: "NFKC", UPPER: "Lowercase"}
    for trait, kind in forms.items():
        found[trait] = list(map(str.__ne__, CHARACTERS, normalized(kind, CHARACTERS)))
    for trait, kind in {NUMERIC: "Digits", PUNCTUATION: "Punctuation"}.items():
        words = probe(pre_tokenizer={"type": kind})(["a" + each for each in CHARACTERS])
        found[trait] = [text[1] == "\0" for text in words]
    # These two marks have the highest and the lowest class. Only a starter keeps them apart.
    between = normalized("NFD", [f"\u0345{each}\u0334" for each in CHARACTERS])
    pairs = zip(between, found[NOT_NFD], strict=True)
    found[COMBINING] = [text[0] != "\u0345" and not splits for text, splits in pairs]

    traits = list(old)
    for trait, answers in found.items():
        for character, has_it in zip(CHARACTERS, answers, strict=True):
            if has_it != bool(old[ord(character)] & trait):
                traits[ord(character)] ^= trait
    return traits


def combining_class(mark: str) -> int:
    """That of an older mark which it does not pass, and which does not pass it."""
    for rank, other in OLD_MARKS.items():
        if normalized("NFD", texts := [mark + other, other + mark]) == texts:
            return rank
    raise ValueError(f"U+{ord(mark):04X} has a new class")


OLD_MARKS = {
    unicodedata.combining(each): each
    for each in reversed(CHARACTERS)
    if unicodedata.combining(each) and not unicodedata.decomposition(each)
}


def array(declaration: str, rows: Iterable[str]) -> str:
    lines = textwrap.fill(" ".join(rows), 100, initial_indent="    ", subsequent_indent="    ")
    return f"static const {declaration}[] = {{\n{lines}\n}};\n"


def codes(text: str) -> str:
    return ",".join(f"{ord(each):#x}" for each in text) or "0"


def main() -> None:
    old = old_traits()
    traits = new_traits(old)

    def gaining(trait: int) -> list[str]:
        return [each for each in CHARACTERS if traits[ord(each)] & ~old[ord(each)] & trait]

    composites = []
    for composite in gaining(NOT_NFD):
        [parts] = normalized("NFD", [composite])
        if not traits[ord(composite)] & NOT_NFC:
            composites.append(normalized("NFC", [parts[:-1]])[0] + parts[-1] + composite)
            traits[ord(parts[-1])] |= COMPOSES
    for composite in gaining(NOT_NFD):  # Its first part may compose with what is before it.
        traits[ord(composite)] |= traits[ord(normalized("NFD", [composite])[0][0])] & COMPOSES

    def row(character: str) -> str:
        bits = traits[ord(character)]
        gained = bits & ~old[ord(character)]
        rank = combining_class(character) if gained & COMBINING else 0
        kind = "NFKD" if gained & NOT_NFKD else "Lowercase" if gained & UPPER else None
        [becomes] = normalized(kind, [character]) if kind else [""]
        return f"{{{codes(character)},{bits:#x},{rank},{{{codes(becomes)}}}}},"

    changed = [each for each in CHARACTERS if traits[ord(each)] != old[ord(each)]]
    assert ord(changed[-1]) < 0x20000, "unicode.c applies changes only to the first two planes"
    sections = [
        f"/* Generated by make_unicode_changes.py from tokenizers {tokenizers.__version__}. */\n"
        "/* clang-format off */\n",
        array("struct hr_unicode_change changes", map(row, changed)),
        array("struct composite composites", (f"{{{codes(each)}}}," for each in composites)),
    ]
    Path(__file__).with_name("unicode_changes.h").write_text("\n".join(sections))


if __name__ == "__main__":
    main()
