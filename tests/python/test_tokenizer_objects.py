"""A tokenizer given as an object, and one that only its own package can run."""

import json
import pickle
import random

import pytest
from records import lists, python

import headrace

tokenizers = pytest.importorskip("tokenizers")

WORDS = ["the", "mill", "race", "naïve", "日本語", "12", "\n", "</s>", "<mask>", "🙂"]
RNG = random.Random(0)
TEXTS = [" ".join(RNG.choices(WORDS, k=RNG.choice([0, 1, 5, 40, 700]))) for _ in range(60)]
SPECIAL = ["<unk>", "<s>", "</s>", "<mask>"]


def trained(kind, size=300):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

    if kind == "unigram":
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer = trainers.UnigramTrainer(vocab_size=60, special_tokens=SPECIAL, unk_token="<unk>")
    else:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            vocab_size=size, special_tokens=SPECIAL, initial_alphabet=alphabet
        )
    tokenizer.train_from_iterator(TEXTS, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    return tokenizer


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def tokenizer(request):
    return trained(request.param)


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    path = tmp_path_factory.mktemp("texts") / "a.jsonl"
    rows = ({"n": n, "text": text, "meta": {"title": text[:9]}} for n, text in enumerate(TEXTS))
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def expected(tokenizer, texts=TEXTS, *, is_framed=True, limit=None, matches=False):
    own = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    own.encode_special_tokens = not matches
    if limit:
        own.enable_truncation(limit)
    return [own.encode(text, add_special_tokens=is_framed).ids for text in texts]


def rows(files, modifiers="tokenize", **keywords):
    features = {"ids": f"int32[-1],from=text,ragged,{modifiers}"}
    return [
        row for batch in lists(headrace.Loader(files, features, **keywords)) for row in batch["ids"]
    ]


def test_objects_paths_and_folders_give_the_same_ids(texts, tokenizer, tmp_path):
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    for given in (tokenizer, tmp_path, tmp_path / "tokenizer.json"):
        assert rows(texts, tokenizer=given) == expected(tokenizer)


def test_the_modifiers_mean_the_same(texts, tokenizer):
    job = {"tokenizer": tokenizer, "batch_size": 16}
    assert rows(texts, "tokenize=plain", **job) == expected(tokenizer, is_framed=False)
    assert rows(texts, "tokenize,truncate=9", **job) == expected(tokenizer, limit=9)
    assert rows(texts, "truncate = 9, tokenize = plain", **job) == expected(
        tokenizer, is_framed=False, limit=9
    )
    assert rows(texts, special_tokens="match", **job) == expected(tokenizer, matches=True)


def test_its_truncation_and_padding_are_ignored(texts, tokenizer):
    own = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    own.enable_truncation(5)
    own.enable_padding(length=7)
    assert rows(texts, tokenizer=own) == expected(tokenizer)


def test_other_features_are_served_too(texts, tokenizer):
    features = {
        "a,b": "int32[-1],from='meta.title',tokenize,ragged",
        "text": "bytes",
        "n": "int64,default=[1]",
        "record": "int64,from=__record__",
    }
    [batch] = lists(headrace.Loader(texts, features, tokenizer=tokenizer, batch_size=len(TEXTS)))
    assert batch["a,b"] == expected(tokenizer, [text[:9] for text in TEXTS])
    assert batch["text"] == [text.encode() for text in TEXTS]
    assert batch["n"] == batch["record"] == list(range(len(TEXTS)))


def halves(record, rng):
    return [{"text": record["text"][:20]}, {"text": record["text"][20:].encode()}]


def test_it_runs_after_the_map(texts, tokenizer):
    parts = [part for text in TEXTS for part in (text[:20], text[20:])]
    assert rows(texts, tokenizer=tokenizer, map=halves) == expected(tokenizer, parts)


@pytest.mark.parametrize("more", [{}, {"map": halves}, {"map": halves, "map_version": "1"}])
def test_packed_runs_resume_and_refuse_another_tokenizer(texts, tokenizer, more):
    def loader(tokenizer):
        job = {"pack": "split", "pack_length": 64, "batch_size": 4, "shuffle": True}
        features = {"ids": "int32[-1],from=text,tokenize"}
        return headrace.Loader(texts, features, tokenizer=tokenizer, **job, **more)

    first = loader(tokenizer)
    length, loop = len(first), iter(first)
    next(loop), next(loop)
    state, copy = first.state_dict(), pickle.loads(pickle.dumps(first))
    rest = lists(loop)
    assert lists(copy) == rest
    assert len(rest) == length - 2
    other = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    other.add_tokens(["mill race"])
    with pytest.raises(headrace.MismatchError):
        loader(other).load_state_dict(state)


def test_mistakes_are_refused_at_once(texts, tokenizer):
    wide = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    wide.add_tokens([f"word{n}" for n in range(300)])
    with pytest.raises(headrace.InvalidError, match="uint8"):
        headrace.Loader(texts, {"text": "uint8[-1],tokenize"}, tokenizer=wide)
    with pytest.raises(headrace.InvalidError, match="truncate"):
        headrace.Loader(texts, {"text": "int32[-1],tokenize,truncate=2"}, tokenizer=tokenizer)
    with pytest.raises(TypeError, match="tokenizer must be a path"):
        headrace.Loader(texts, {"text": "int32[-1],tokenize"}, tokenizer=5)


def test_bad_text_names_its_record(tmp_path, tokenizer):
    with headrace.Writer(tmp_path / "a.tfrecord") as writer:
        writer.write({"text": "the"})
        writer.write({"text": b"caf\xe9"})
    with pytest.raises(headrace.MismatchError, match="UTF-8") as caught:
        rows(tmp_path, tokenizer=tokenizer)
    assert caught.value.record == 1


@pytest.mark.parametrize("key", ["text", "meta.title", "other;text"])
def test_a_null_text_is_a_missing_value(tmp_path, tokenizer, key):
    def column(modifiers="", **keywords):
        features = {"ids": f"int32[-1],from={key},tokenize{modifiers}"}
        return lists(headrace.Loader(path, features, tokenizer=tokenizer, batch_size=2, **keywords))

    path = tmp_path / "a.jsonl"
    lines = ({"text": text, "meta": {"title": text}} for text in ("the", None))
    path.write_text("\n".join(map(json.dumps, lines)))
    [ids] = expected(tokenizer, ["the"])
    assert column(",ragged") == [{"ids": [ids, []]}]
    assert column(",ragged,default=[7]") == [{"ids": [ids, [7]]}]
    assert column(",ragged,present=has") == [{"ids": [ids, []], "has": [True, False]}]
    for keywords in ({"pack": "split", "pack_length": 4}, {"map": lambda record, rng: record}):
        with pytest.raises(headrace.MismatchError, match=f'record 1.*"{key}" is .*no default'):
            column(**keywords)


def test_a_mistyped_key_is_an_error(texts, tokenizer):
    with pytest.raises(headrace.MismatchError, match='"txet"'):
        list(headrace.Loader(texts, {"ids": "int32[-1],from=txet,tokenize"}, tokenizer=tokenizer))


def test_a_tokenizer_with_no_json(texts):
    class Halving:
        def pre_tokenize(self, text):
            text.split(lambda _, part: part.split(" ", "removed"))

    tokenizer = trained("unigram")
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.PreTokenizer.custom(Halving())
    with pytest.raises(headrace.InvalidError, match="encode_special_tokens"):
        rows(texts, tokenizer=tokenizer)
    assert rows(texts, tokenizer=tokenizer, special_tokens="match") == [
        tokenizer.encode(text).ids for text in TEXTS
    ]


def test_without_the_package_the_refusal_says_so(texts, tmp_path):
    trained("unigram").save(str(tmp_path / "tokenizer.json"))
    program = """
        import sys, headrace
        sys.modules["tokenizers"] = None
        headrace.Loader(sys.argv[1], {"text": "int32[-1],tokenize"}, tokenizer=sys.argv[2])
    """
    said = python(program, texts, tmp_path, status=1).stderr
    assert "Unigram" in said
    assert "with the package tokenizers installed" in said


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", {}),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", {"add_bos_token": True}),
        ("FacebookAI/roberta-base", {"add_prefix_space": True}),
        ("google-t5/t5-small", {}),
        ("FacebookAI/xlm-roberta-base", {}),
        ("byt5", {}),
    ],
)
def test_transformers_tokenizers_give_their_own_ids(texts, name, options):
    import transformers

    if name == "byt5":  # It is written in Python, and needs no files.
        tokenizer = transformers.ByT5Tokenizer()
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    tokenizer("left over", truncation=True, max_length=3)
    found = rows(texts, "tokenize,truncate=50", tokenizer=tokenizer, special_tokens="match")
    assert found == tokenizer(TEXTS, truncation=True, max_length=50)["input_ids"]
    split = tokenizer(TEXTS, add_special_tokens=False, split_special_tokens=True)["input_ids"]
    assert rows(texts, "tokenize=plain", tokenizer=tokenizer) == split
    tokenizer.truncation_side = "left"
    with pytest.raises(headrace.InvalidError, match="truncation_side"):
        rows(texts, "tokenize,truncate=50", tokenizer=tokenizer)
