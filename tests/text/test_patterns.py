"""Patterns match what Oniguruma matches inside tokenizers, or are refused."""

import random

import pytest
from oracle import byte_level, check, made_up, numbered, pre_tokenizers, replace, split, tokenizers

import headrace

CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
PREFIX = r"[^\r\n\p{L}\p{N}]?"
OTHERS = r" ?[^\s\p{L}\p{N}]+"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
CAPITAL, SMALL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
CASED = f"{PREFIX}{CAPITAL}*{SMALL}+", f"{PREFIX}{CAPITAL}+{SMALL}*"

PUBLISHED = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "llama3": rf"{CONTRACTION}|{PREFIX}\p{{L}}+|\p{{N}}{{1,3}}|{OTHERS}[\r\n]*|{SPACES}",
    "qwen2": rf"{CONTRACTION}|{PREFIX}\p{{L}}+|\p{{N}}|{OTHERS}[\r\n]*|{SPACES}",
    "qwen3.5": rf"{CONTRACTION}|{PREFIX}[\p{{L}}\p{{M}}]+|\p{{N}}|"
    rf" ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{SPACES}",
    "o200k": rf"{CASED[0]}{CONTRACTION}?|{CASED[1]}{CONTRACTION}?|\p{{N}}{{1,3}}|"
    rf"{OTHERS}[\r\n/]*|{SPACES}",
    "tekken": rf"{CASED[0]}|{CASED[1]}|\p{{N}}|{OTHERS}[\r\n/]*|{SPACES}",
    "deepseek": r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|"""
    "[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|"
    "\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
    "deepseek's ideographs": "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|"
    r" ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "bloom": " ?[^(\\s|[.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c])]+",
    "clip": r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|"
    r"[^\s\p{L}\p{N}]+",
    "digits from the right": r"\d{1,3}(?=(?:\d{3})*\b)",
}

ATOMS = [
    *"  \n\n\r\t\v\x85\xa0\u2028\u3000abcstelkABSKL'0./-_$]{\x00\x1f\x7f",
    *"\xb2\u0663\u2167\u017f\u212a\xdf\xe9\xc9\u01c5\u02b0\u0416\u4e2d\u0301\u2019\u200d\U0001f600",
    *["'s", "'ll", "'Re", "'VE", "123", "the"],
]


def random_texts(rng, count, length_max):
    """Each is made of a few atoms, so that every way of combining them comes up."""
    return [
        "".join(rng.choices(rng.sample(ATOMS, rng.randint(1, 9)), k=rng.randint(1, length_max)))
        for _ in range(count)
    ]


def splitting_bytes(pattern):
    """As published files are: this takes the fused path. A word's last byte has its own id."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    vocabulary = numbered(alphabet + [f"{letter}</w>" for letter in alphabet])
    model = {"type": "BPE", "vocab": vocabulary, "merges": [], "end_of_word_suffix": "</w>"}
    steps = pre_tokenizers(split(Regex=pattern), byte_level(regex=False))
    return made_up(model, pre_tokenizer=steps)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_pattern_splits_alike(name):
    texts = random_texts(random.Random(name), 1000, 120)
    check(splitting_bytes(PUBLISHED[name]), texts)
    check(made_up(pre_tokenizer=split("Removed", invert=True, Regex=PUBLISHED[name])), texts[:200])


@pytest.mark.parametrize("name", ["llama3", "o200k", "cl100k"])
def test_long_runs_split_alike(name):
    runs = [unit * 100_000 + "X" for unit in (" ", "\n", "a", "A", "1", "\u4e2d")]
    check(splitting_bytes(PUBLISHED[name]), runs)


CATEGORIES = (
    "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co Cn"
)


def test_every_character_has_the_same_classes():
    points = [*range(0xD800), *range(0xE000, 0x32400), *range(0xE0000, 0xE0200), 0x10FFFD, 0x10FFFF]
    texts = ["".join(map(chr, points[at : at + 4096])) for at in range(0, len(points), 4096)]
    # Five bits tell the categories apart.
    names = list(enumerate(CATEGORIES.split(), 1))
    classes = ["".join(rf"\p{{{name}}}" for n, name in names if n >> bit & 1) for bit in range(5)]
    for pattern in [*(f"[{members}]+" for members in classes), r"\s+", r"\w+", r"[\w]+"]:
        check(made_up(normalizer=replace("", Regex=pattern)), texts)


MEMBERS = [
    *["a", "s", "K", "a-k", "A-Z", "0-9", " ", "_", "$", ".", "-", "^", "\xe9", "\u4e2d"],
    *[r"\]", r"\-", r"\n", r"\t", r"\x41", r"\x{4e2d}", r"\u00e9", "[bc]", "[^a-z]", "&&[^b]"],
]
CLASSES = [
    *[r"\s", r"\S", r"\d", r"\D", r"\w", r"\W", r"\h", r"\H"],
    *[r"\p{L}", r"\P{L}", r"\p{Lu}", r"\p{^Ll}", r"\p{N}", r"\p{P}", r"\p{s}", r"\p{C}", r"\p{Z}"],
]
LITERALS = [*"abcstkS01 '_]}{.", r"\.", r"\n", r"\r", r"\v", r"\$", "\xe9", "\u4e2d", "\n", "{a}"]
ANCHORS = ["^", "$", r"\A", r"\z", r"\Z", r"\b", r"\B", "(?i)", "(?m)", "(?-i)"]
GROUPS = ["(", "(?:", "(?:", "(?i:", "(?m:", "(?>", "(?=", "(?!", "(?<=", "(?<!"]
REPEATS = ["?", "*", "+", "??", "*?", "+?", "?+", "*+", "++", "{2}", "{1,2}", "{,2}", "{2,}"]
REPEATS += ["{2}?", "{1,2}?", "{1,2}+", "{2}{2}", "+*"]


def random_pattern(rng, depth=0):
    def atom():
        kind = rng.random()
        if kind < 0.1:
            return rng.choice(ANCHORS)
        if kind < 0.25 and depth < 2:
            text = f"{rng.choice(GROUPS)}{random_pattern(rng, depth + 1)})"
        elif kind < 0.45:
            members = "".join(rng.choices(MEMBERS + CLASSES, k=rng.randint(1, 3)))
            text = f"[{rng.choice(['', '^'])}{members}]"
        else:
            text = rng.choice(CLASSES if kind < 0.65 else LITERALS)
        return text + (rng.choice(REPEATS) if rng.random() < 0.35 else "")

    return "|".join(
        "".join(atom() for _ in range(rng.randint(1, 3))) for _ in range(rng.randint(1, 3 - depth))
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_random_pattern_matches_alike_or_is_refused(seed):
    rng = random.Random(seed)
    compared = 0
    for _ in range(60):
        pattern = random_pattern(rng)
        try:
            tokenizers.Regex(pattern)
        except Exception:  # It raises no narrower kind.
            continue
        print(ascii(pattern))
        file = made_up(pre_tokenizer=split("Removed", rng.random() < 0.5, Regex=pattern))
        try:
            check(file, random_texts(rng, 60, 12))
            compared += 1
        except headrace.UnsupportedError:
            pass
    assert compared >= 30
