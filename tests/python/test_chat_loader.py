"""Through a Loader, a Chat's labels reach the batch, with no target in padding or across chats."""

import json
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chat_formats import FORMATS, calling, chatml, expect, smollm, talk, with_calls
from manual import blocks

import headrace
from headrace import Chat, Loader

pytestmark = pytest.mark.frameworks

FEATURES = {"input_ids": "int64[-1],lengths=lengths", "labels": "int64[-1],labels"}
CHATS = [talk(*[f"Count {n}", f"<think>Hm</think>{'one ' * n}"] * (1 + n % 3)) for n in range(40)]


@pytest.fixture(scope="module")
def tokenizer():
    import transformers

    return transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


def write(path, records):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    else:
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    records = [{"messages": messages} for messages in CHATS]
    return write(tmp_path_factory.mktemp("chats") / "chats.jsonl", records)


def unpadded(batches):
    rows = []
    for batch in batches:
        columns = (batch[name].tolist() for name in ("input_ids", "labels", "lengths"))
        for ids, labels, length in zip(*columns, strict=True):
            assert set(labels[length:]) <= {-100}
            rows.append({"input_ids": ids[:length], "labels": labels[:length]})
    return rows


@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
def test_chats_with_and_without_tools_come_from_either_format(tokenizer, tmp_path, ending):
    chats, tools = [], [{"name": "look", "parameters": {"city": "text"}}]
    for arguments in {"city": "Oslo"}, {"days": 2}:
        call = {"type": "function", "function": {"name": "look", "arguments": arguments}}
        calls = {"role": "assistant", "content": None, "tool_calls": [call]}
        chats.append([*talk("Weather?"), calls, {"role": "tool", "content": "Rain"}, CHATS[0][1]])
    records = [*({"messages": chat, "tools": tools} for chat in chats), {"messages": CHATS[1]}]
    texts = [*(json.dumps(tools) + chatml(chat, with_calls) for chat in chats), chatml(CHATS[1])]

    chat = Chat(tokenizer, chat_template=calling("c.function.arguments | tojson"))
    loader = Loader(write(tmp_path / f"chats.{ending}", records), FEATURES, map=chat, batch_size=3)
    assert unpadded(loader) == [expect(tokenizer, text) for text in texts]


def test_packed_chats_stay_whole_and_no_target_crosses_between_them(tokenizer, path):
    template, expected = FORMATS["drops earlier thinking"]
    features = FEATURES | {"targets": "int64[-1],from=labels,labels=shifted"}
    packing = {"pack": "best_fit", "pack_length": 256, "segment_ids": "segments", "batch_size": 1}
    chat, found = Chat(tokenizer, chat_template=template, max_length=256), []
    for batch in Loader(path, features, map=chat, **packing):
        for segment in set(batch["segments"].flat):
            names = ("input_ids", "labels", "targets")
            ids, labels, targets = (batch[n][batch["segments"] == segment].tolist() for n in names)
            assert targets == [*labels[1:], -100]
            if segment:
                found.append({"input_ids": ids, "labels": labels})
            else:
                assert set(labels) == {-100}
    samples = [expect(tokenizer, text) for messages in CHATS for text in expected(messages)]
    assert sorted(found, key=str) == sorted(samples, key=str)


def test_a_position_goes_on_in_a_copy_and_refuses_another_chat(tokenizer, path):
    job = {"features": FEATURES, "batch_size": 4, "shuffle": True}
    loader = Loader(path, map=Chat(tokenizer), **job)
    copy = pickle.loads(pickle.dumps(loader))
    batches = iter(loader)
    next(batches), next(batches)
    state = loader.state_dict()
    copy.load_state_dict(state)
    rest = unpadded(batches)
    assert len(rest) == 32
    assert unpadded(copy) == rest
    with pytest.raises(headrace.MismatchError, match="map_version"):
        Loader(path, map=Chat(tokenizer, max_length=99), **job).load_state_dict(state)


def test_a_bad_chat_is_named_or_skipped_and_a_long_one_is_counted(tokenizer, tmp_path):
    chats = [CHATS[0], talk([{"type": "image"}], "A cat"), talk("long " * 99, "Yes"), CHATS[0]]
    path = write(tmp_path / "chats.jsonl", [{"messages": messages} for messages in chats])
    job = {"map": Chat(tokenizer, max_length=80), "batch_size": 1}
    loader = Loader(path, FEATURES, on_error="skip", **job)
    with pytest.warns(headrace.SkippedRecordWarning) as warned:
        rows = unpadded(batch for batch in loader if batch["__valid__"].all())
    assert rows == [expect(tokenizer, *smollm(CHATS[0]))] * 2
    assert any("max_length=80" in str(warning.message) for warning in warned)
    assert loader.stats()["records_filtered"] == 1

    write(path, [{"messages": messages} for messages in chats[:2]])
    with pytest.raises(headrace.MismatchError, match="type 'image'") as refusal:
        list(Loader(path, FEATURES, **job))
    assert refusal.value.record == 1


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        ("int64[-1]", {}, "would learn its padding"),
        ("int64[-1],from=input_ids,labels", {}, "every token"),
        ("int64[-1],labels,truncate=50", {}, "max_length=50"),
        ("int64[-1],labels", {"pack": "best_fit", "pack_length": 64}, "max_length=64"),
        ("int64[-1],labels", {"pack": "split", "pack_length": 64, "end_of_document": 0}, "never"),
    ],
)
def test_a_job_that_would_undo_the_labels_is_refused(tokenizer, path, labels, options, cause):
    with pytest.raises(headrace.InvalidError, match=cause):
        Loader(path, FEATURES | {"labels": labels}, map=Chat(tokenizer, max_length=99), **options)


@pytest.mark.parametrize("page", ["chats", "recipes"])
def test_the_manuals_examples_learn_every_answer(tokenizer, path, monkeypatch, page):
    monkeypatch.chdir(path.parent)
    [code] = [block for block in blocks(page, "python") if "Chat(" in block]
    batches = []
    names = {"step": batches.append}
    exec(code.replace('"drop"', '"pad"'), names)
    labels = [n for batch in batches or names["loader"] for n in batch["labels"].flatten().tolist()]
    expected = [label for chat in CHATS for label in expect(tokenizer, *smollm(chat))["labels"]]
    assert sorted(n for n in labels if n != -100) == sorted(n for n in expected if n != -100)
