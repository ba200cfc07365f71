"""A file that tokenizers 1.x has saved gives the ids of tokenizers 1.x, or is refused by name."""

import json
import random

import pytest
import test_components as components
import test_patterns as patterns
from newer_oracle import RejectedError, check, environment, saved_and_ids
from oracle import (
    BYTE_TOKENS,
    added,
    byte_level,
    headrace_ids,
    made_up,
    metaspace,
    normalizers,
    numbered,
    pre_tokenizers,
    replace,
    split,
    step,
    template,
)
from records import python
from test_components import ALPHABET, BEHAVIORS, FORMS, TEXTS, bert, each_character, named
from texts import THOROUGH, random_texts

import headrace

SIMPLE_PATTERNS = [r"\p{N}{1,3}", "[0-9]", "[0-9][0-9][0-9]", r"\s+", " {2,}"]
OTHER_PATTERNS = ["cl100k", "bloom", "clip", "digits from the right"]
PATTERNS = {name: text for name, text in patterns.PUBLISHED.items() if name not in OTHER_PATTERNS}

# The blocks whose characters Unicode composes or decomposes only since its version 10.
RECENT = [(0x105C0, 0x105F3), (0x11380, 0x113E2), (0x11930, 0x11943), (0x1611E, 0x1612F)]
RECENT += [(0x16D60, 0x16D6C), (0x10780, 0x107BA), (0x1E030, 0x1E08F), (0x1AB0, 0x1AEB)]


@pytest.fixture
def newer(monkeypatch):
    """The tests of version 1.0, with this oracle."""
    monkeypatch.setattr(components, "check", check)
    return components


def of_bytes(*more, **members):
    """A word's last byte has its own id."""
    vocabulary = numbered([*ALPHABET, *(f"{letter}</w>" for letter in ALPHABET), *more])
    return step("BPE", vocab=vocabulary, merges=[], end_of_word_suffix="</w>") | members


def changed_characters(form):
    """Unassigned ones too, since this Python's Unicode is older than that of tokenizers."""
    planes = [*range(0xD800), *range(0xE000, 0x110000 if THOROUGH else 0x20000)]
    codes = [code for code in planes if THOROUGH or not 0x3400 < code < 0xA000]
    parts = [form.format(chr(code)) for code in codes]
    return ["".join(parts[at : at + 2000]) for at in range(0, len(parts), 2000)]


NORMALIZERS = [part for part in components.NORMALIZERS if "a+$" not in json.dumps(part)]
SPLITS = [
    *(
        split(behavior, invert, **pattern)
        for behavior in BEHAVIORS
        for invert in (False, True)
        for pattern in [{"String": " "}, {"Regex": r"\p{N}{1,3}"}, {"Regex": PATTERNS["llama3"]}]
    ),
    *(step("Punctuation", behavior=behavior) for behavior in BEHAVIORS),
    *map(step, ["Digits", "BertPreTokenizer", "Whitespace", "WhitespaceSplit"]),
]


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=named)
def test_normalizers(normalizer):
    check(made_up(normalizer=normalizer), TEXTS)


@pytest.mark.parametrize(
    "normalizer", [*map(step, [*FORMS, "Lowercase", "StripAccents"]), bert()], ids=named
)
def test_normalizers_know_each_character(normalizer):
    check(made_up(normalizer=normalizer), changed_characters("{} "))


def test_each_mark_has_its_class():
    check(made_up(normalizer=step("NFD")), changed_characters("\u0345{}\u0316\u0334"))


@pytest.mark.parametrize("form", FORMS)
def test_characters_that_affect_each_other(form, newer):
    draw = random.Random(form)
    texts = []
    for first, last in RECENT:
        block = list(map(chr, range(first, last + 1)))
        texts.append(" ".join(one + other for one in block for other in [*block, "\u0307"]))
        for _ in range(300):
            some = [*draw.sample(block, 4), *"a\u0307\u0323\u0334"[: draw.randint(0, 4)]]
            texts.append("".join(draw.choices(some, k=30)))
    check(made_up(normalizer=step(form)), texts)
    newer.test_normal_forms_of_characters_that_affect_each_other(form)


@pytest.mark.parametrize("pre_tokenizer", SPLITS, ids=named)
def test_pre_tokenizers(pre_tokenizer):
    check(made_up(pre_tokenizer=pre_tokenizer), TEXTS)


@pytest.mark.parametrize(
    "pre_tokenizer",
    [
        *map(step, ["Whitespace", "BertPreTokenizer", "Digits"]),
        step("Digits", individual_digits=True),
        *(step("Punctuation", behavior=behavior) for behavior in ["Removed", "Contiguous"]),
    ],
    ids=named,
)
def test_pre_tokenizers_know_each_character(pre_tokenizer):
    check(made_up(pre_tokenizer=pre_tokenizer), changed_characters("a{}"))


@pytest.mark.parametrize("pattern", [*PATTERNS.values(), *SIMPLE_PATTERNS], ids=lambda p: p[-40:])
def test_patterns(pattern):
    texts = patterns.random_texts(random.Random(pattern), 20_000 if THOROUGH else 1000, 120)
    check(patterns.splitting_bytes(pattern), texts + each_character("a{0}1{0}!{0}A{0}a "))
    for syntax in ("oniguruma", "fancy_regex"):
        normalizer = replace("|", Regex={"pattern": pattern, "syntax": syntax})
        check(made_up(version="2.0", normalizer=normalizer), texts[:200])


def test_the_three_patterns_of_deepseek():
    """tokenizers runs them as one."""
    names = ["deepseek's ideographs", "deepseek"]
    steps = [split(Regex=pattern) for pattern in [r"\p{N}{1,3}", *map(PATTERNS.get, names)]]
    file = made_up(of_bytes(), pre_tokenizer=pre_tokenizers(*steps, byte_level(regex=False)))
    texts = patterns.random_texts(random.Random(0), 20_000 if THOROUGH else 2000, 120)
    kana = [*"\u3040\u3097\u3098\u3099\u309b\u30a0\u30fb\u30fc\u3042中"]
    texts += [*random_texts(1000, 1, kana), " ".join(a + b for a in kana for b in kana)]
    check(file, texts + each_character("a{0}1{0}!{0} {0}\n"))

    file["pre_tokenizer"]["pretokenizers"].insert(3, step("Digits"))
    with pytest.raises(headrace.UnsupportedError, match="after those of DeepSeek"):
        check(file, ["12"])


@pytest.mark.parametrize("seed", range(1000 if THOROUGH else 60))
def test_steps_in_any_order(seed):
    draw = random.Random(seed)
    steps, model = draw.sample(SPLITS, draw.randint(0, 2)), None
    if seed % 3 == 0:
        steps.insert(0, metaspace(draw.choice(["always", "first", "never"]), draw.random() < 0.5))
    elif seed % 3 == 1:
        steps, model = [*steps, byte_level(not steps, draw.random() < 0.5)], of_bytes()
    file = made_up(
        model,
        normalizer=normalizers(*draw.sample([*NORMALIZERS, *map(step, FORMS * 3)], 2)),
        pre_tokenizer=pre_tokenizers(*steps),
        added_tokens=[added("the", "lstrip"), added("42", "normalized", "rstrip")],
    )
    check(file, random_texts(100, seed))


@pytest.mark.parametrize("seed", range(1000 if THOROUGH else 40))
def test_added_tokens(seed):
    """They overlap, hide each other and repeat, and some are white space that others strip."""
    draw = random.Random(seed)
    contents = ["<s>", "<s>>", "s>", "<", "ab", "abab", "é", "a b", " x", "", "<0x41>", "  ", "\n"]
    flags = ["special", "normalized", "lstrip", "rstrip"]
    tokens = [
        added(content, *draw.sample(flags, draw.randint(0, 3))) | {"control": draw.random() < 0.5}
        for content in draw.choices(contents, k=9)
    ]
    normalizer = draw.choice([None, step("Lowercase"), step("NFD"), step("Prepend", prepend="▁")])
    file = made_up(added_tokens=tokens, normalizer=normalizer)
    check(file, random_texts(300, seed, contents), match=seed % 2 == 0)


def test_models(newer):
    rejections = []
    for seed in range(1000 if THOROUGH else 64):
        newer.test_bpe_of_bytes(seed)
        try:
            newer.test_bpe_of_whole_texts(seed)
        except RejectedError as error:
            rejections.append(str(error))
    assert all("fallback" in cause.lower() for cause in rejections)
    assert len(rejections) < seed / 3
    for prefix in ["##", "", "a", "absent"]:
        newer.test_wordpiece(prefix)
    newer.test_tokens_with_control_characters()


def test_wordpiece_with_no_limit():
    model = step("WordPiece", vocab=numbered(["?", "a", "##a"]), unk_token="?")
    model.update(continuing_subword_prefix="##", max_input_chars_per_word=None)
    check(made_up(model, version="2.0"), ["a" * 300, "ab"])


def test_a_model_of_bytes_never_falls_back_or_finds_other_tokens():
    tokens = [*ALPHABET[:100], *BYTE_TOKENS, "  ", "中", "中文", "ĠĠ"]
    model = step("BPE", vocab=numbered(tokens), merges=[], byte_fallback=True)
    check(made_up(model, pre_tokenizer=byte_level()), [*TEXTS, "中", "中文", "  "])


@pytest.mark.parametrize("how", [{}, {"plain": True}, {"truncate": 6}], ids=str)
def test_post_processors(how):
    for processor in [
        template("A"),
        template([300, 301], [7], "A", [302, 303]),
        step("RobertaProcessing", **components.ENDS),
    ]:
        check(made_up(post_processor=processor), TEXTS, **how)


def raw(**members):
    return of_bytes(end_of_word_suffix=None, byte_level=True) | members


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"added_tokens": [added("a", "single_word")]}, "added_tokens: single_word"),
        ({"pre_tokenizer": split(Regex={"pattern": "a+$", "syntax": "oniguruma"})}, r"a\+\$"),
        ({"normalizer": replace("", Regex={"pattern": "[0-9]", "syntax": "re2"})}, "re2"),
        ({"pre_tokenizer": byte_level()}, "pre_tokenizer: ByteLevel"),
        ({"pre_tokenizer": step("FixedLength", length=2)}, "FixedLength"),
        ({"piece_normalizer": step("Other")}, "piece_normalizer: Other"),
        ({"piece_normalizer": step("Metaspace", whitespace_match="any_unicode")}, "any_unicode"),
        ({"pre_normalizer": None}, "pre_normalizer"),
        ({"model": raw(vocab={"a": 0, "b": 0})}, "ids that repeat"),
        ({"model": raw(vocab={"a": 0, " ": 1})}, "not spelled in bytes"),
        ({"model": raw(vocab={"中": 0}, ignore_merges=True)}, "not spelled in bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(parts, cause):
    with pytest.raises(headrace.UnsupportedError, match=cause):
        headrace_ids(made_up(raw(), version="2.0") | parts, ["a"])


@pytest.mark.parametrize(
    ("parts", "resumes"),
    [
        ({"model": of_bytes(), "pre_tokenizer": byte_level(prefix=True)}, True),
        ({"pre_tokenizer": metaspace("first", True), "post_processor": template([1], "A")}, True),
        ({"normalizer": step("NFC")}, False),
        ({"added_tokens": [added("x", "rstrip")]}, False),
    ],
)
def test_a_position_outlives_saving_as_2_0_if_no_id_can_change(tmp_path, parts, resumes):
    def loader(text, **options):
        features = {"ids": "int32[-1],from=line,tokenize"}
        return headrace.Loader(tmp_path, features, tokenizer_json=text, batch_size=1, **options)

    (tmp_path / "a.txt").write_text("a b\nc d\n")
    with loader(json.dumps(made_up(**parts))) as first:
        batches = iter(first)
        next(batches)
        position, rest = first.state_dict(), next(batches)["ids"].tolist()
    saved = saved_and_ids(made_up(**parts))[0].decode()
    if resumes:
        assert [batch["ids"].tolist() for batch in loader(saved, resume=position)] == [rest]
    else:
        with pytest.raises(headrace.Error, match="tokenizer"):
            list(loader(saved, resume=position))


WITH_OBJECTS = """
    import json, pickle, sys, headrace, tokenizers
    folder, data = sys.argv[1], sys.argv[1] + "/texts.jsonl"
    texts = [json.loads(line)["text"] for line in open(data)]
    editable = tokenizers.Tokenizer.from_file(folder + "/tokenizer.json")
    editable.add_tokens(["naïve"])
    oracle = editable.compile()
    editable.truncation, editable.padding = tokenizers.Truncation(3), tokenizers.Padding(length=9)
    editable.save(folder + "/tokenizer.json")
    for given in (editable, editable.compile(), folder):
        for modifiers, special, keywords in [
            ("tokenize", "text", {"encode_special_tokens": True}),
            ("tokenize=plain", "match", {"add_special_tokens": False}),
            ("tokenize,truncate=6", "match", {"truncation": tokenizers.Truncation(6)}),
        ]:
            features = {"ids": "int32[-1],from=text,ragged," + modifiers}
            loader = headrace.Loader(data, features, tokenizer=given, special_tokens=special)
            copy = pickle.loads(pickle.dumps(loader))
            found = [row.tolist() for batch in copy for row in batch["ids"]]
            assert found == [oracle.encode(text, **keywords).ids for text in texts], modifiers
    print(tokenizers.__version__)
"""
UNIGRAM = step("Unigram", vocab=[[piece, -1.0] for piece in ["?", *"▁aehot", "the"]], unk_id=0)


@pytest.mark.parametrize("model", [None, UNIGRAM], ids=["in the library", "in a map"])
def test_objects_and_paths_with_tokenizers_1(tmp_path, model):
    file = made_up(
        model,
        added_tokens=[added("</s>", "special")],
        pre_tokenizer=metaspace("always", True),
        post_processor=template([1], "A", [2]),
    )
    (tmp_path / "tokenizer.json").write_text(json.dumps(file))
    texts = [*random_texts(100, 1, ["</s>"]), "the </s> " * 500]
    (tmp_path / "texts.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    assert python(WITH_OBJECTS, tmp_path, env=environment()).stdout.startswith("1.")
