"""What a tokenizer.json may look like, and what is said of other files and of bad text."""

import json

import pytest
from oracle import (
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
from texts import long_runs

import headrace


def bpe(**members):
    return step("BPE", **{"vocab": numbered(["a", "b", "ab"]), "merges": ["a b"], **members})


def test_a_byte_order_mark_and_windows_line_ends():
    text = json.dumps(made_up(bpe()), indent=2).replace("\n", "\r\n")
    assert headrace_ids(text.encode("utf-8-sig"), ["abba"]) == [[2, 1, 0]]


def test_the_files_own_truncation_and_padding_are_ignored():
    truncation = {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0}
    padding = {"strategy": {"Fixed": 8}, "direction": "Right", "pad_id": 0, "pad_token": "a"}
    file = made_up(bpe(dropout=0.0), truncation=truncation, padding=padding)
    assert headrace_ids(file, ["abba"]) == [[2, 1, 0]]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"IQ== 0\nIg== 1\n", "is a tiktoken file"),
        (b"\n\x0e\n\x05<unk>\x15\0\0\0\0\x18\x02", "is a SentencePiece model"),
        (b"#version: 0.2\na b\n", "is a merges.txt"),
        (b"[PAD]\n[unused0]\n", "is a vocab.txt"),
        (b"<!doctype html>\n<html>", "is a web page"),
        (json.dumps(made_up()).encode("utf-16"), "UTF-16"),
        (json.dumps(made_up()).encode()[:-9], "cut short"),
        (b'{\n"model": {,}}', "not JSON: line 2"),
        ({"!": 0, "model": 1, "version": 2}, "is a vocab.json"),
        ({"tokenizer_class": "GPT2Tokenizer"}, "is a tokenizer_config.json"),
        ({"model_max_length": 1024}, "is a tokenizer_config.json"),
        ({"model_type": "gpt2"}, "is a model's config.json"),
        ({"config": {"pattern": "."}, "vocab": []}, "is a tekken.json"),
        ([], 'has no "model"'),
        (made_up(version="3.0"), "only 1.0 and 2.0"),
        (made_up(bpe(dropout=0.1)), "dropout is not implemented"),
        (made_up({"vocab": [["a", 0.0]], "unk_id": 0}), "Unigram is not implemented"),
        (made_up(step("WordLevel", vocab={})), "WordLevel is not implemented"),
        (made_up(normalizer=normalizers(step("Nmt"))), "normalizer: Nmt is not implemented"),
        (made_up(normalizer=normalizers(*[step("NFC")] * 33)), "more than 32 steps"),
        (made_up(normalizer=replace("-", Regex="a*")), "matches empty text"),
        (made_up(normalizer=replace("-", String="")), "matches empty text"),
        (made_up(normalizer=step("Strip")), '"strip_left" is missing'),
        (made_up(pre_tokenizer=step("UnicodeScripts")), "UnicodeScripts is not implemented"),
        (made_up(pre_tokenizer=split("Sideways", String=" ")), 'cannot be "Sideways"'),
        (made_up(pre_tokenizer=split(Regex="(")), "pre_tokenizer: "),
        (made_up(pre_tokenizer=metaspace("never", True, "ab")), "must be one character"),
        (
            made_up(normalizer=step("StripAccents"), pre_tokenizer=metaspace("first", True)),
            '"first" is not implemented after',
        ),
        (made_up(post_processor=step("Other")), "post_processor: Other is not implemented"),
        (made_up(post_processor=template("A", "A")), "has the text 2 times"),
        (made_up(post_processor=template([1] * 65, "A")), "more than 64 tokens"),
        (
            made_up(post_processor=step("Sequence", processors=[template([1], "A")] * 2)),
            "after another processor",
        ),
        (made_up(bpe(merges=["a b", "b a"])), 'merge 2 needs "ba"'),
        (made_up(bpe(merges=["a b c"])), "merge 1 is not a pair"),
        (made_up(bpe(vocab={"a": -1})), "an id must be"),
        (made_up(bpe(unk_token="?")), r'unk_token "\?" is not in the vocabulary'),
        (made_up(added_tokens=[added("a" * 1025)]), "longer than 1024 bytes"),
        (
            made_up(
                added_tokens=[added("A", "normalized"), added("a", "normalized")],
                normalizer=step("Lowercase"),
            ),
            "ambiguous",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(file, cause):
    with pytest.raises(headrace.Error, match=cause):
        headrace_ids(file, ["ab"])


@pytest.fixture
def open_lines(tmp_path):
    def open_lines(lines, file, **options):
        data, tokenizer = tmp_path / "lines.txt", tmp_path / "tokenizer.json"
        if not data.exists():
            data.write_bytes(b"".join(line + b"\n" for line in lines))
        tokenizer.write_text(json.dumps(file))
        features = {"ids": "int32[-1],from=line,tokenize"}
        return headrace.Loader(
            data, features, format="lines", tokenizer=tokenizer, batch_size=1, **options
        )

    return open_lines


@pytest.mark.parametrize("bad", [b"\xe9 ", b"\xed\xa0\x80", b"\xc0\x80", b"\xe4\xb8"])
def test_text_that_is_not_utf8_is_refused_with_its_offset(open_lines, bad):
    lines = [b"fine", "中".encode() * 20 + bad]
    cause = f'record 1.*"line" is not UTF-8.*0x{bad[0]:02x} at offset 60'
    with pytest.raises(headrace.Error, match=cause):
        list(open_lines(lines, made_up()))
    with pytest.warns(headrace.SkippedRecordWarning, match=cause):
        batches = list(open_lines(lines, made_up(), on_error="skip"))
    assert [batch["__valid__"].item() for batch in batches] == [True, False]


def test_a_position_holds_what_decides_the_ids_and_not_its_spelling(open_lines):
    lines = [b"ab", b"ba", b"abab"]
    parts = {"pre_tokenizer": byte_level(), "added_tokens": [added("x")]}
    with open_lines(lines, made_up(bpe(), **parts)) as loader:
        next(iter(loader))
        position = loader.state_dict()

    respelled = bpe(vocab={"ab": 2, "b": 1, "a": 0}, merges=[["a", "b"]], fuse_unk=False)
    same = made_up(respelled, **parts, normalizer=normalizers(), decoder=byte_level())
    rest = [batch["ids"].tolist() for batch in open_lines(lines, same, resume=position)]
    assert rest == [[[1, 0]], [[2, 2]]]

    for model, changed in [
        (bpe(merges=[]), {}),
        (bpe(vocab={"a": 1, "b": 0, "ab": 2}), {}),
        (bpe(ignore_merges=True), {}),
        (bpe(), {"normalizer": step("NFC")}),
        (bpe(), {"pre_tokenizer": byte_level(prefix=True)}),
        (bpe(), {"added_tokens": [added("x", "lstrip")]}),
        (bpe(), {"post_processor": template([0], "A")}),
    ]:
        with pytest.raises(headrace.Error, match="tokenizer"):
            list(open_lines(lines, made_up(model, **parts | changed), resume=position))


def test_the_fingerprint_that_stored_positions_hold_stays(open_lines):
    file = made_up(
        bpe(unk_token="a"),
        added_tokens=[added("x", "special", "lstrip")],
        normalizer=normalizers(step("NFKC"), step("Lowercase"), step("Prepend", prepend="b")),
        pre_tokenizer=pre_tokenizers(step("Whitespace"), metaspace("always", True), byte_level()),
        post_processor=template([0], "A", [1]),
    )
    with open_lines([b"ab", b"ba"], file) as loader:
        next(iter(loader))
        assert "tokenizer=0aaa50a8dd8b2171" in str(loader.state_dict())


def test_long_runs_end():
    """At quadratic cost, each would take hours."""
    tokens = [added("\n", "rstrip"), added("  ", "lstrip", "normalized"), added("<" * 20 + ">")]
    file = made_up(bpe(), normalizer=step("NFKC"), pre_tokenizer=byte_level(), added_tokens=tokens)
    counts = list(map(len, headrace_ids(file, long_runs(1_000_000))))
    assert counts[:4] == [500_000, 1_000_000, 1_000_000, 500_000]
