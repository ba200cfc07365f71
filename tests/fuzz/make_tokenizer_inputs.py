"""Write the first inputs of the target `tokenizer`. Run it with tests/text on PYTHONPATH."""

import json
from pathlib import Path

from oracle import (
    BYTE_TOKENS,
    added,
    byte_level,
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

INPUTS = Path(__file__).parent / "inputs/tokenizer"
TEXTS = [
    "ab abab  <s> a's 12345\n\n b",
    "<s>É e\u0301\u0323 中文 \ufdfa İ 한 \u1100\u1161 ▁▁a\0.",
    " ab" * 30 + "ab" * 40,
    "  x <s>  x\t",
    "a",
]
TOKENS = [added("<s>", "special", "lstrip"), added("x", "normalized", "rstrip", "single_word")]
ENDS = {"cls": ["a", 0], "sep": ["b", 1]}


def bpe(space, *more, **members):
    tokens = ["a", "b", space, "ab", space + "ab", "abab", "<unk>", "<0x0A>", "\0", "b</w>"]
    merges = [["a", "b"], [space, "ab"], ["ab", "ab"]]
    return step("BPE", vocab=numbered([*tokens, *more]), merges=merges, **members)


FALLBACK = bpe("▁", unk_token="<unk>", byte_fallback=True, fuse_unk=True)
WORDPIECE = {
    "vocab": numbered(["?", "a", "ab", "##b", "##ab", "e", "中"]),
    "unk_token": "?",
    "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 9,
}
CASES = {
    "bytes": made_up(
        bpe("Ġ", dropout=None) | {"merges": ["a b", "Ġ ab"]},
        normalizer=step("NFC"),
        pre_tokenizer=pre_tokenizers(step("Digits", individual_digits=True), byte_level(True)),
        post_processor=step("RobertaProcessing", **ENDS),
    ),
    "regex": made_up(
        bpe("Ġ", ignore_merges=True, end_of_word_suffix="</w>"),
        normalizer=normalizers(step("NFKC"), replace(" ", Regex=r"\s+"), step("Lowercase")),
        pre_tokenizer=pre_tokenizers(split(Regex=r" ?\p{L}+|\d{1,3}"), byte_level(regex=False)),
        post_processor=step("Sequence", processors=[byte_level(), template([1], "A", [2, 3])]),
    ),
    "replace": made_up(
        FALLBACK,
        normalizer=normalizers(step("Prepend", prepend="▁"), replace("▁", String=" ")),
        pre_tokenizer=split("MergedWithPrevious", True, String="."),
    ),
    "metaspace": made_up(
        bpe("▁", *BYTE_TOKENS, byte_fallback=True), pre_tokenizer=metaspace("first", False)
    ),
    "bert": made_up(
        WORDPIECE,
        normalizer=step(
            "BertNormalizer", clean_text=True, handle_chinese_chars=True, lowercase=True
        ),
        pre_tokenizer=step("BertPreTokenizer"),
        post_processor=step("BertProcessing", **ENDS),
    ),
    "words": made_up(
        WORDPIECE,
        normalizer=normalizers(
            step("NFKD"), step("StripAccents"), step("Strip", strip_left=True, strip_right=True)
        ),
        pre_tokenizer=pre_tokenizers(
            step("Whitespace"), step("Punctuation", behavior="Contiguous"), byte_level(regex=False)
        ),
    ),
    "version-2": made_up(
        step("BPE", vocab=numbered(["a", "b", "_", "ab"]), merges=[["a", "b"]], byte_level=True),
        version="2.0",
        normalizer=normalizers(step("NFKC"), step("Lowercase")),
        piece_normalizer=step(
            "Metaspace", replacement="_", prepend="first", whitespace_match="only_space"
        ),
        pre_tokenizer=pre_tokenizers(
            step("Digits"),
            step("Split", pattern={"Regex": {"pattern": r"\s+", "syntax": "oniguruma"}}),
        ),
        post_processor=step("TemplateProcessing", single=[{"ids": [1]}, {"seq": "A"}]),
        added_tokens=[TOKENS[0], added("x", "normalized", "rstrip") | {"control": False}],
    ),
}

if __name__ == "__main__":
    INPUTS.mkdir(exist_ok=True)
    for name, file in CASES.items():
        file.setdefault("added_tokens", TOKENS)
        text = json.dumps(file, ensure_ascii=False, separators=",:")
        (INPUTS / name).write_bytes("\n--\n".join([text, *TEXTS]).encode())
