"""Text to tokenize: seeded random strings, and the prose and code of Python's standard library."""

import os
import random
import sysconfig
import unicodedata
from functools import cache
from pathlib import Path

# How much prose and code each published tokenizer sees. From 100 on, the rest is thorough too.
MEGABYTES = float(os.environ.get("HEADRACE_TEXT_MB", "2"))
THOROUGH = MEGABYTES >= 100

BLOCKS = [
    (0x20, 0x7E),
    (0xA0, 0x24F),  # Latin
    (0x300, 0x36F),  # Combining marks
    (0x370, 0x4FF),  # Greek and Cyrillic
    (0x590, 0x6FF),  # Hebrew and Arabic
    (0x900, 0xDFF),  # Scripts of India
    (0xE00, 0xFFF),  # Thai, Lao and Tibetan
    (0x1100, 0x11FF),  # Parts of Hangul syllables
    (0x1AB0, 0x1AFF),  # Marks, some of them recent
    (0x1DC0, 0x1FFF),
    (0x2000, 0x218F),  # Spaces, punctuation and numbers
    (0x3000, 0x33FF),  # Kana, and compatibility characters
    (0x4E00, 0x4FFF),
    (0xAC00, 0xACFF),
    (0xF900, 0xFFFF),
    (0x1D100, 0x1D7FF),
    (0x1F300, 0x1FAFF),  # Emoji
    (0x10000, 0x10FFFF),
]
SPACES = [*" \t\n\r\v\f\x1c\x85\xa0\u1680\u180e\u2003\u200b\u2028\u202f\u3000\ufeff▁", "\r\n"]
BITS = [
    *"the of and to in is that Hello WORLD camelCase naïve İstanbul ΟΔΟΣ straße ǅ".split(),  # noqa: SIM905
    *"'s 'T 're 'VE 'm 'll 'd '\u017f 1 42 2024 3.14159 ½ ٣ ... -- ## </ > _ a b ab".split(),  # noqa: SIM905
    *["\0", "\x01", "\x7f", "\ufffd", "<0x41>", "中文", "日本語です", "한국어", "e\u0301\u0323"],
    *["👩\u200d👩\u200d👧", "👍🏽", "🇩🇪", "1\ufe0f\u20e3", "\u1100\u1161\u11a8", "\uac00\u11a7"],
]


def random_texts(count, seed, extra=()):
    """extra holds strings that should turn up often, whole and cut short, such as added tokens."""
    draw = random.Random(seed)

    def part():
        kind = draw.random()
        if kind < 0.2:
            return " "
        if kind < 0.35:
            return draw.choice(SPACES) * draw.choice([1, 1, 1, 2, 3, 30])
        if kind < 0.5 and extra:
            return draw.choice(extra)[: draw.choice([None, None, None, -1])]
        if kind < 0.75:
            return draw.choice(BITS)
        first, last = draw.choice(BLOCKS)
        return "".join(chr(draw.randint(first, last)) for _ in range(draw.randint(1, 6)))

    lengths = [draw.choice([0, 1, 2, 3, 5, 10, 40, 100]) for _ in range(count)]
    return ["".join(part() for _ in range(length)) for length in lengths]


def long_runs(size):
    """Texts on which a careless step takes quadratic time."""
    units = [" ", "\n", "a", "ab", "7", "<", "中", "▁", "\u0301\u0323", " \n", "\ufdfa", "a "]
    return [unit * (size // len(unit.encode())) + "x" for unit in units]


@cache
def characters():
    """Every character if THOROUGH. Otherwise, of the unassigned and the alike, only a sample."""
    alike = ("Cn", "Co", "Lo")
    return [
        character
        for code in range(0x110000)
        if unicodedata.category(character := chr(code)) != "Cs"
        if THOROUGH
        or code < 0x3400
        or code % 97 == 0
        or unicodedata.category(character) not in alike
        or unicodedata.decomposition(character)
    ]


@cache
def prose_and_code(megabytes=MEGABYTES):
    """Documents of up to 50,000 characters, from the library and then from installed packages."""
    documents, left = [], megabytes * 1e6
    for folder in dict.fromkeys(map(sysconfig.get_path, ["stdlib", "purelib"])):
        paths = sorted(p for p in Path(folder).rglob("*") if p.suffix in (".py", ".txt", ".rst"))
        random.Random(0).shuffle(paths)
        # This one holds the language reference.
        for path in sorted(paths, key=lambda path: path.name != "topics.py"):
            text = path.read_text("utf-8", "replace") if path.is_file() else ""
            documents += [text[at : at + 50_000] for at in range(0, len(text), 50_000)]
            left -= len(text.encode())
            if left <= 0:
                return documents
    raise AssertionError(f"this Python has only {megabytes - left / 1e6:.0f} MB of text")
