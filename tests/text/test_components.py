"""Each part of a tokenizer.json, in small made-up files, gives the ids that tokenizers gives."""

import itertools
import json
import random
import unicodedata

import pytest
from oracle import (
    BYTE_TOKENS,
    added,
    byte_level,
    check,
    made_up,
    metaspace,
    normalizers,
    numbered,
    pre_tokenizers,
    replace,
    split,
    step,
    template,
    tokenizers,
)
from texts import THOROUGH, characters, long_runs, random_texts

TEXTS = random_texts(300, seed=3)
FORMS = ["NFC", "NFD", "NFKC", "NFKD"]
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
ALPHABET = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())


def bert(clean=True, chinese=True, accents=None, lower=True):
    flags = {"clean_text": clean, "handle_chinese_chars": chinese, "strip_accents": accents}
    return step("BertNormalizer", **flags, lowercase=lower)


def strip(left, right):
    return step("Strip", strip_left=left, strip_right=right)


def named(part):
    """A test's name for a part of a file."""
    return "-".join(map(str, part.values()))[:60] if isinstance(part, dict) else None


def each_character(form):
    some = characters()
    return ["".join(map(form.format, some[at : at + 500])) for at in range(0, len(some), 500)]


NORMALIZERS = [
    *(bert(*flags) for flags in itertools.product([False, True], repeat=4)),
    *(strip(*sides) for sides in itertools.product([False, True], repeat=2)),
    step("Prepend", prepend="▁"),
    replace("▁", String=" "),
    replace("", String="ab"),
    replace("", String=" "),
    replace("a much longer text than before", String="."),
    replace(" ", Regex=r"\s+"),
    replace("-", Regex="a+$"),
    normalizers(),
    normalizers(strip(True, True), step("Prepend", prepend="x")),
    normalizers(step("NFD"), normalizers(step("StripAccents"), step("Lowercase"))),
]


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=named)
def test_normalizers(normalizer):
    check(made_up(normalizer=normalizer), TEXTS)


@pytest.mark.parametrize(
    "normalizer", [*map(step, ["Lowercase", "StripAccents"]), bert()], ids=named
)
def test_normalizers_know_each_character(normalizer):
    check(made_up(normalizer=normalizer), each_character("{}"))


@pytest.mark.parametrize("form", FORMS)
def test_normal_forms_know_each_character(form):
    """Alone, taken apart, and between the marks of the highest and the lowest class."""
    alone = each_character("{} ")
    apart = [unicodedata.normalize("NFD", text) for text in alone]
    check(made_up(normalizer=step(form)), alone + apart + each_character("\u0345{}\u0334"))


@pytest.mark.parametrize("form", FORMS)
def test_normal_forms_of_characters_that_affect_each_other(form):
    draw = random.Random(4)
    parts = [unicodedata.normalize("NFD", character) for character in characters()]
    parts = [part for part in parts if len(part) > 1]
    marks = [character for character in characters() if unicodedata.combining(character)]

    def cluster():
        chosen = [*draw.choice(parts), *draw.choice(parts)[1:], *draw.sample(marks, 2)]
        chosen = chosen[:1] + draw.sample(chosen[1:], draw.randint(1, len(chosen) - 1))
        return unicodedata.normalize("NFC", "".join(chosen[:2])) + "".join(chosen[2:])

    clusters = ["".join(cluster() for _ in range(20)) for _ in range(20_000 if THOROUGH else 500)]
    check(made_up(normalizer=step(form)), clusters + TEXTS + long_runs(3000))


PRE_TOKENIZERS = [
    *(byte_level(*flags) for flags in itertools.product([False, True], repeat=2)),
    *(
        split(behavior, invert, **pattern)
        for behavior, invert in itertools.product(BEHAVIORS, [False, True])
        for pattern in [{"String": " "}, {"Regex": r"\p{L}{1,2}"}, {"Regex": r"\s*"}]
    ),
    split(String=""),
    split(String="."),
    *(step("Punctuation", behavior=behavior) for behavior in BEHAVIORS),
    *(metaspace(*how) for how in itertools.product(["always", "first", "never"], [False, True])),
    metaspace("always", True, "_"),
    step("Metaspace", replacement="▁", add_prefix_space=True),
    step("Digits", individual_digits=False),
    step("BertPreTokenizer"),
    pre_tokenizers(step("WhitespaceSplit"), metaspace("first", True)),
    pre_tokenizers(step("Digits", individual_digits=True), byte_level(prefix=True)),
    # As in Falcon, later steps see the text in ByteLevel's alphabet.
    pre_tokenizers(byte_level(), step("Digits", individual_digits=False), split(Regex="..")),
]


@pytest.mark.parametrize("pre_tokenizer", PRE_TOKENIZERS, ids=named)
def test_pre_tokenizers(pre_tokenizer):
    file = made_up(pre_tokenizer=pre_tokenizer, added_tokens=[added("the")])
    check(file, TEXTS)


@pytest.mark.parametrize("kind", ["Whitespace", "WhitespaceSplit", "Punctuation", "Digits"])
def test_pre_tokenizers_know_each_character(kind):
    check(made_up(pre_tokenizer=step(kind, individual_digits=True)), each_character("a{}") + TEXTS)


@pytest.mark.parametrize("kind", [*FORMS, "Lowercase"])
def test_only_the_first_piece_gets_a_space_after_a_normalizer(kind):
    parts = {"normalizer": step(kind), "pre_tokenizer": metaspace("first", False)}
    check(made_up(**parts, added_tokens=[added("the")]), TEXTS)


@pytest.mark.parametrize("seed", range(30))
def test_added_tokens(seed):
    """They overlap, hide each other and repeat, with any flags."""
    draw = random.Random(seed)
    contents = [
        "<s>",
        "<s>>",
        "s>",
        "<",
        "ab",
        "abab",
        "Bab",
        "é",
        "中文",
        "a b",
        " x",
        "",
        "<0x41>",
    ]
    flags = ["special", "normalized", "lstrip", "rstrip", "single_word"]
    tokens = [
        added(c, *draw.sample(flags, draw.randint(0, 3))) for c in draw.choices(contents, k=9)
    ]
    # tokenizers fails if one token strips more white space than the next one has.
    tokens += [added(spaces, *draw.sample(flags[:2], 1)) for spaces in ["  ", "\n"][: seed % 3]]
    normalizer = draw.choice([None, step("Lowercase"), step("NFD"), step("Prepend", prepend="▁")])
    file = made_up(added_tokens=tokens, normalizer=normalizer)
    check(file, random_texts(300, seed, contents), match=seed % 2 == 0)


@pytest.mark.parametrize("seed", range(1000 if THOROUGH else 40))
def test_steps_in_any_order(seed):
    draw = random.Random(seed)
    anywhere = [part for part in PRE_TOKENIZERS if "first" not in json.dumps(part)]
    file = made_up(
        normalizer=normalizers(*draw.sample([*NORMALIZERS, *map(step, FORMS * 3)], 2)),
        pre_tokenizer=pre_tokenizers(*draw.sample(anywhere, 3)),
        added_tokens=[added("the", "lstrip"), added("42", "normalized", "rstrip")],
    )
    check(file, random_texts(60, seed))


@pytest.mark.parametrize("cpu", ["portable", "avx2"])
def test_thousands_of_added_tokens(cpu, monkeypatch):
    monkeypatch.setenv("HEADRACE_CPU", cpu)
    contents = sorted({text[:5] for text in random_texts(5000, seed=5)})
    check(made_up(added_tokens=list(map(added, contents))), random_texts(300, 6, contents))


def random_bpe(draw, letters, *others, prefix="", suffix=""):
    """Random merges, in an order that no training would give."""
    tokens = [
        start + letter + end for letter in letters for start in {"", prefix} for end in {"", suffix}
    ]
    tokens, merges = [*others, *sorted(tokens)], []
    while len(merges) < 60:
        left, right = draw.choices(tokens[len(others) :], k=2)
        if right.startswith(prefix) and len(left + right) < 14:
            merges.append([left, right])
            tokens.append(left + right.removeprefix(prefix))
    if draw.random() < 0.5:
        draw.shuffle(merges)
    affixes = {"continuing_subword_prefix": prefix, "end_of_word_suffix": suffix}
    return step("BPE", vocab=numbered(tokens), merges=merges, **affixes)


def few_letters(draw, letters="aabbc   ▁é中\n"):
    return ["".join(draw.choices(letters, k=draw.choice([1, 3, 8, 60]))) for _ in range(300)]


@pytest.mark.parametrize("seed", range(64))
def test_bpe_of_whole_texts(seed):
    """It is cut into words only where that changes nothing, whatever the merges join."""
    draw = random.Random(seed)
    # Gemma has a token for the tab in place of that for its byte.
    no_tab = [token.replace("<0x09>", "\t") for token in BYTE_TOKENS]
    bytes_known = draw.choice([BYTE_TOKENS, BYTE_TOKENS, no_tab, BYTE_TOKENS[:0xE0], []])
    model = random_bpe(draw, "abcdefgh▁\0é😀", "<unk>", *bytes_known)
    if seed % 4 == 0:
        pair = draw.sample([draw.choice(["<unk>", *bytes_known[10:11]]), "▁"], 2)
        model["merges"].append(pair)
        model["vocab"] = numbered([*model["vocab"], "".join(pair)])
    model["unk_token"] = draw.choice(["<unk>", "<unk>", None])
    model["ignore_merges"] = seed % 8 == 1
    model.update(byte_fallback=bool(bytes_known), fuse_unk=draw.random() < 0.5)
    texts = few_letters(draw, "aabbc   ▁é中😀\n\t\0")
    check(made_up(model, pre_tokenizer=metaspace("first", False)), [*texts, "".join(texts)])


@pytest.mark.parametrize("seed", range(24))
def test_bpe_of_bytes(seed):
    """With bytes that have no token, and with the marks inside and after words that CLIP has."""
    draw = random.Random(seed)
    affixes = {"prefix": draw.choice(["", "", "##"]), "suffix": draw.choice(["", "</w>"])}
    model = random_bpe(draw, "abĠÃ©", "<unk>", *draw.choice([ALPHABET, []]), **affixes)
    model.update(unk_token=draw.choice(["<unk>", None]), ignore_merges=draw.random() < 0.5)
    if seed % 2:
        model["merges"] = ["#version: 0.2", *map(" ".join, model["merges"])]
        del model["type"]
    check(made_up(model, pre_tokenizer=byte_level(seed % 3 == 0, seed % 5 > 0)), few_letters(draw))


@pytest.mark.parametrize("prefix", ["##", "", "a", "absent"])
def test_wordpiece(prefix):
    draw = random.Random(7)
    pieces = ["".join(draw.choices("abé#", k=draw.randint(1, 4))) for _ in range(60)]
    vocabulary = numbered(["[UNK]", *pieces, *("##" + piece for piece in pieces[20:]), "##"])
    model = {"vocab": vocabulary, "unk_token": "[UNK]", "continuing_subword_prefix": prefix}
    model["max_input_chars_per_word"] = 6
    check(made_up(model, pre_tokenizer=step("WhitespaceSplit")), few_letters(draw, "aabbé#c  "))


def test_tokens_with_control_characters():
    tokens = ["\0", "\x01", "0", "1", "\\", "u", "\x010", "\0\x01", "\\u0000", '":', '"\0']
    model = step("BPE", vocab=numbered(tokens), merges=[["\x01", "0"], ["\0", "\x01"]])
    model["ignore_merges"] = True
    file = made_up(model, added_tokens=[added("\0\0")])
    assert r'"\u0000": 0' in json.dumps(file)
    check(file, tokens + few_letters(random.Random(8), "\0\x0101\\u"))


ENDS = {"cls": ["<s>", 300], "sep": ["</s>", 301]}


@pytest.mark.parametrize(
    "processor",
    [
        None,
        byte_level(),
        template("A"),
        template([300], "A"),
        template([300, 301], [7], "A", [302, 303]),
        step("BertProcessing", **ENDS),
        step("RobertaProcessing", **ENDS, trim_offsets=True, add_prefix_space=False),
        step("Sequence", processors=[byte_level(), template("A", [300])]),
    ],
    ids=named,
)
@pytest.mark.parametrize(
    "how", [{}, {"plain": True}, {"truncate": 6}, {"plain": True, "truncate": 6}], ids=str
)
def test_post_processors(processor, how):
    file = made_up(
        post_processor=processor, pre_tokenizer=byte_level(), added_tokens=[added("the")]
    )
    check(file, TEXTS, **how)
