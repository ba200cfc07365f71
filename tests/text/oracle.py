"""Headrace's ids beside those of tokenizers, and the parts of made-up tokenizer.json files."""

import json
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import headrace

tokenizers = pytest.importorskip("tokenizers")

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


@contextmanager
def library_only():
    """Or the package would hand what the library refuses to tokenizers, the oracle itself."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "tokenizers", None)
        yield


def headrace_ids(file, texts, modifiers="tokenize", **options):
    """file is a tokenizer.json's bytes, or what they parse to."""
    with tempfile.TemporaryDirectory() as folder:
        data, tokenizer = Path(folder, "texts.jsonl"), Path(folder, "tokenizer.json")
        data.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        tokenizer.write_bytes(file if isinstance(file, bytes) else json.dumps(file).encode())
        features = {"ids": f"int32[-1],from=text,ragged,{modifiers}"}
        with library_only():
            loader = headrace.Loader(data, features, tokenizer=tokenizer, batch_size=64, **options)
        with loader:
            return [row.tolist() for batch in loader for row in batch["ids"]]


def check(file, texts, *, plain=False, match=True, truncate=None, **options):
    oracle = tokenizers.Tokenizer.from_str(json.dumps(file))
    oracle.encode_special_tokens = not match
    oracle.no_padding()
    oracle.no_truncation()
    modifiers = "tokenize=plain" if plain else "tokenize"
    if truncate:
        oracle.enable_truncation(truncate)
        modifiers += f",truncate={truncate}"
    if match:
        options["special_tokens"] = "match"
    rows = headrace_ids(file, texts, modifiers, **options)
    assert len(rows) == len(texts)
    for start in range(0, len(texts), 256):
        some = texts[start : start + 256]
        encodings = oracle.encode_batch_fast(some, add_special_tokens=not plain)
        for text, found, encoding in zip(some, rows[start:], encodings, strict=False):
            if found != (wanted := encoding.ids):
                pairs = enumerate(zip([*found, -1], [*wanted, -1], strict=False))
                at = next(at for at, (ours, theirs) in pairs if ours != theirs)
                near = slice(max(at - 8, 0), at + 8)
                shown = [list(map(oracle.id_to_token, ids[near])) for ids in (found, wanted)]
                pytest.fail(f"at id {at} of {text[:300]!a}:\n{shown[0]!a}, not\n{shown[1]!a}")


def numbered(tokens):
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def made_up(model=None, **parts):
    """The default model shows what it was given: the bytes of each word, and then a mark."""
    revealing = {
        "type": "BPE",
        "vocab": numbered(BYTE_TOKENS),
        "merges": [],
        "byte_fallback": True,
        "end_of_word_suffix": "\x02",
    }
    return {"version": "1.0", **parts, "model": model or revealing}


def step(kind, **members):
    return {"type": kind, **members}


def normalizers(*steps):
    return step("Sequence", normalizers=list(steps))


def pre_tokenizers(*steps):
    return step("Sequence", pretokenizers=list(steps))


def replace(content, **pattern):
    return step("Replace", pattern=pattern, content=content)


def split(behavior="Isolated", invert=False, **pattern):
    return step("Split", pattern=pattern, behavior=behavior, invert=invert)


def byte_level(prefix=False, regex=True):
    return step("ByteLevel", add_prefix_space=prefix, trim_offsets=True, use_regex=regex)


def metaspace(scheme, splits, replacement="▁"):
    return step("Metaspace", replacement=replacement, prepend_scheme=scheme, split=splits)


def added(content, *flags):
    names = ["special", "normalized", "lstrip", "rstrip", "single_word"]
    return {"id": 0, "content": content, **{name: name in flags for name in names}}


def template(*pieces):
    """Each piece is "A", for the text, or a list of ids."""
    single = [
        {"Sequence" if piece == "A" else "SpecialToken": {"id": str(piece), "type_id": 0}}
        for piece in pieces
    ]
    special = {
        str(ids): {"id": str(ids), "ids": ids, "tokens": list(map(str, ids))}
        for ids in pieces
        if ids != "A"
    }
    pair = [*single, {"Sequence": {"id": "B", "type_id": 1}}]
    return step("TemplateProcessing", single=single, pair=pair, special_tokens=special)
