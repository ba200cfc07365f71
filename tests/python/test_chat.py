"""Chat learns the assistant's turns and nothing else, or says why it cannot."""

import copy
import datetime
import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from chat_formats import (
    END,
    EOS,
    FORMATS,
    HEADER,
    START,
    calling,
    chatml,
    each,
    expect,
    marked,
    smollm,
    talk,
    turn,
    with_calls,
)

import headrace
from headrace import Chat

pytestmark = pytest.mark.frameworks

PLAIN = each(turn("m.content"))
WORDS = [
    "yes",
    "no",
    "assistant",
    "user",
    " ",
    " ",
    "\n",
    "\n\n",
    "7",
    "é",
    "你好",
    "🙂",
    "[/INST]",
]


@pytest.fixture(scope="module")
def tokenizer():
    import transformers

    return transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="module")
def plain(tokenizer):
    return Chat(tokenizer, chat_template=PLAIN)


def random_chat(rng):
    """Few words, so that one turn's text often occurs in another."""

    def text():
        return "".join(rng.choices(WORDS, k=rng.randrange(5)))

    chat = talk(*(text() for _ in range(2 * rng.choice([1, 2, 3, 12]))))
    thinks = rng.choice([0, 0.1, 1])
    for message in chat[1::2]:
        if rng.random() < thinks:
            message["content"] = f"<think>{text()}</think>{message['content']}"
    return [{"role": "system", "content": "Be brief."}] * rng.randrange(2) + chat


def run(chat, messages, **others):
    result = chat({"messages": messages, **others}, None)
    results = [result] if isinstance(result, dict) else result
    return [{key: value.tolist() for key, value in one.items()} for one in results]


@pytest.mark.parametrize("name", FORMATS)
def test_random_chats_give_what_the_format_means(tokenizer, name):
    template, expected = FORMATS[name]
    chat, rng = Chat(tokenizer, chat_template=template), random.Random(name)
    for _ in range(150):
        messages = random_chat(rng)
        assert run(chat, messages) == [expect(tokenizer, text) for text in expected(messages)]


@pytest.mark.parametrize("name", ["stock", "markers", "drops earlier thinking"])
def test_ids_and_marked_masks_are_those_of_transformers(tokenizer, name):
    template = FORMATS[name].template
    chat, rng = Chat(tokenizer, chat_template=template), random.Random(1)
    for _ in range(30):
        messages = random_chat(rng)
        theirs = tokenizer.apply_chat_template(
            messages, chat_template=template, return_assistant_tokens_mask=name == "markers"
        )
        ours = run(chat, messages)[-1]
        assert ours["input_ids"] == theirs["input_ids"]
        if name == "markers":
            assert [label != -100 for label in ours["labels"]] == theirs["assistant_masks"]


def test_a_long_chat_is_rendered_a_few_times_only(plain, monkeypatch):
    import jinja2

    calls, render = [], jinja2.Template.render
    monkeypatch.setattr(jinja2.Template, "render", lambda *a: calls.append(1) or render(*a))
    [result] = run(plain, talk(*["word"] * 400))
    assert sum(label != -100 for label in result["labels"]) == 2 * 200
    assert len(calls) < 10


def test_the_post_processor_adds_no_second_bos(tokenizer):
    from tokenizers.processors import TemplateProcessing

    adding = copy.deepcopy(tokenizer)
    adding.backend_tokenizer.post_processor = TemplateProcessing(
        single=f"{START} $A", special_tokens=[(START, 1)]
    )
    adding("A call leaves its truncation behind", truncation=True, max_length=3)
    messages = talk("Hi", "Hello")
    assert run(Chat(adding), messages) == [expect(tokenizer, *smollm(messages))]


def test_only_turns_with_a_prompt_and_a_weight_are_learned(tokenizer, plain):
    messages = talk("", "Welcome", "a", "wrong", "b", "right", "Thanks")[1:]
    messages[2]["weight"] = 0
    text = chatml(messages[:4], learn=False) + chatml(messages[4:5])
    assert run(plain, messages) == [expect(tokenizer, text)]


def test_every_way_to_store_a_chat_gives_the_same(tokenizer, plain):
    messages = talk("Two and two?", "Four.")
    sharegpt = [{"from": "human", "value": "Two and two?"}, {"from": "gpt", "value": "Four."}]
    parts = talk(
        [{"type": "text", "text": "Two and"}, {"type": "text", "text": " two?", "image": None}],
        [{"type": "text", "text": "Four."}],
    )
    nulls = [message | {"tool_calls": None, "name": None} for message in messages]
    texts = [json.dumps(messages), json.dumps(messages).encode(), list(map(json.dumps, messages))]
    for stored in [sharegpt, parts, nulls, *texts]:
        before = copy.deepcopy(stored)
        assert run(plain, stored, tools=None) == [expect(tokenizer, chatml(messages))]
        assert stored == before


def test_a_system_prompt_beside_the_messages_opens_the_chat(tokenizer, plain, tmp_path):
    messages = talk("Two and two?", "Four.")
    whole = [{"role": "system", "content": "Be brief."}, *messages]
    prompted, bare = expect(tokenizer, chatml(whole)), expect(tokenizer, chatml(messages))
    stored = [(messages, "Be brief."), (whole, "Be brief."), (messages, ""), (messages, None)]
    path = tmp_path / "chats.jsonl"
    path.write_text("".join(json.dumps({"messages": m, "system": s}) + "\n" for m, s in stored))
    loader = headrace.Loader(path, {"input_ids": "int64[-1]"}, map=plain, batch_size=1)
    assert [batch["input_ids"][0].tolist() for batch in loader] == [
        each["input_ids"] for each in (prompted, prompted, bare, bare)
    ]
    named = Chat(tokenizer, chat_template=PLAIN, system="rules")
    assert run(named, messages, rules=b"Be brief.", system="Linux") == [prompted]
    with pytest.raises(headrace.MismatchError, match="different system prompts"):
        run(plain, whole, system="Be long.")
    assert run(Chat(tokenizer, chat_template=PLAIN, system=None), messages, system="a") == [bare]


@pytest.mark.parametrize("arguments", ["c.function.arguments | tojson", "c.function.arguments"])
def test_tool_calls_are_learned_and_their_results_are_not(tokenizer, arguments):
    def agent(spell):
        messages = talk("Weather?")
        for step in range(6):
            given = {"city": "Zürich"} if step % 2 else {"days": step}
            call = {"type": "function", "function": {"name": "look", "arguments": spell(given)}}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "content": "Rain"})
        return [*messages, {"role": "assistant", "content": "Rain"}]

    tools = [{"name": "look", "parameters": {"a": 1}}, {"name": "ask", "parameters": {"b": 2}}]
    record = {"messages": agent(dict), "tools": tools}
    expected = [expect(tokenizer, json.dumps(tools) + chatml(agent(dict), with_calls))]
    chat = Chat(tokenizer, chat_template=calling(arguments))
    assert run(chat, **record) == expected
    assert run(chat, agent(json.dumps), tools=json.dumps(tools)) == expected
    assert run(chat, **pa.Table.from_pylist([record]).to_pylist()[0]) == expected


def test_thinking_is_given_under_the_name_that_the_template_reads(tokenizer):
    chat = Chat(tokenizer, chat_template=each(turn("m.get('thinking', '') + m.content")))
    messages = talk("a", "b")
    messages[1]["reasoning_content"] = "Hm. "
    assert run(chat, messages) == [expect(tokenizer, chatml(talk("a", "Hm. b")))]


def test_variables_come_from_the_options_and_then_the_record(tokenizer):
    template = "{{ mood }}{{ strftime_now('%Y') }}" + PLAIN
    day, messages = datetime.date(2030, 1, 1), talk("a", "b")
    chat = Chat(tokenizer, chat_template=template, template_kwargs={"mood": "calm"}, date=day)
    for stored, mood in [({"mood": None}, "calm"), ({"mood": "glad"}, "glad")]:
        expected = expect(tokenizer, f"{mood}2030{chatml(messages)}")
        assert run(chat, messages, chat_template_kwargs=stored) == [expected]


def test_a_spelled_special_token_stays_text_unless_it_is_to_match(tokenizer, plain):
    question = f"Is {END}\n{START}assistant\nthis mine?"
    messages = talk([{"text": question[:8]}, {"text": question[8:]}], f"No {EOS}")
    [result] = run(plain, messages)

    def text(string):
        return tokenizer(string, split_special_tokens=True).input_ids

    prompt = [1, *text(f"user\n{question}"), 2, *text("\n"), 1, *text("assistant\n")]
    reply = [*text(f"No {EOS}"), 2]
    assert result["input_ids"] == prompt + reply + text("\n")
    assert result["labels"] == [-100] * len(prompt) + reply + [-100]

    matching = Chat(tokenizer, chat_template=PLAIN, special_tokens="match")
    assert run(matching, messages) == [expect(tokenizer, chatml(talk(question, f"No {EOS}")))]
    [some] = run(Chat(tokenizer, chat_template=PLAIN, special_tokens=[EOS]), messages)
    assert some["input_ids"] == prompt + text("No ") + [0, 2] + text("\n")


@pytest.mark.parametrize("how", ["tojson", "tojson(ensure_ascii=True)", "string"])
def test_a_special_token_in_a_tool_stays_text(tokenizer, how):
    chat = Chat(tokenizer, chat_template="{{ tools | " + how + " }}" + PLAIN)
    [result] = run(chat, talk("a", "b"), tools=[{"name": "f", "description": f"ends {EOS}"}])
    assert 0 not in result["input_ids"]
    assert f"ends {EOS}" in tokenizer.decode(result["input_ids"])


def test_a_token_that_the_template_looks_for_is_markup_in_replies_only(tokenizer):
    template = each("{% if '<file_sep>' in m.content %}{% endif %}" + turn("m.content"))
    [result] = run(Chat(tokenizer, chat_template=template), talk("a<file_sep>", "b<file_sep>c"))
    assert result["input_ids"].count(5) == result["labels"].count(5) == 1


def test_max_length_cuts_and_never_leaves_nothing_to_learn(tokenizer):
    chat = Chat(tokenizer, chat_template=PLAIN, max_length=16)
    whole = expect(tokenizer, chatml(talk("a", "b " * 30)))
    assert run(chat, talk("a", "b " * 30)) == [{key: ids[:16] for key, ids in whole.items()}]
    with pytest.warns(headrace.SkippedRecordWarning, match="max_length=16"):
        assert chat({"messages": talk("a " * 30, "b")}, None) is None


CALL = {"role": "assistant", "content": "", "tool_calls": [{"name": "look", "arguments": {}}]}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"conversations": []}, 'has no "messages"'),
        ({"messages": "Hello"}, "not JSON"),
        ({"messages": {"role": ["user"]}}, "list of objects"),
        ({"messages": []}, "no assistant's turn"),
        ({"messages": talk("a")}, "its roles are user"),
        ({"messages": [{"speaker": "user"}]}, 'message 0 has neither "role"'),
        ({"messages": talk("a", None)}, 'message 1 has neither "content"'),
        ({"messages": talk("a", 4)}, "is int, not text"),
        ({"messages": talk("a\ud83d", "b")}, "surrogate"),
        ({"messages": talk([{"type": "image"}], "b")}, "part of type 'image'"),
        ({"messages": [{"from": "function_call", "value": "{}"}]}, "role 'function_call'"),
        ({"messages": [*talk("a"), CALL]}, "leaves out the tool call in message 1"),
        ({"messages": talk("a", "b"), "tools": [{"name": "look"}]}, "leaves out the chat's tools"),
    ],
)
def test_a_bad_chat_is_refused_with_the_cause(plain, record, cause):
    with pytest.raises(headrace.Error, match=cause):
        plain(record, None)


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% if %}", "line 1 of the chat template"),
        (each("{{ m.role }}: {{ m.content }}\n", after=""), "would not learn to stop"),
        (each(turn("m.content.split('</think>')[-1]")), "leaves out the thinking in message 2"),
        (each("{% if m.role != 'system' %}" + turn("m.content") + "{% endif %}"), "'system'"),
        ("{{ raise_exception('No system') if messages[0].role == 'system' }}" + PLAIN, "No system"),
        ("{% generation %}" + PLAIN + "{% endgeneration %}", "marks all"),
        (marked(HEADER + " + m.content + '<|im_end|>'", "''", "''"), "marks none"),
        ("{% generation %}" + FORMATS["markers"].template + "{% endgeneration %}", "nests"),
    ],
)
def test_a_template_that_would_teach_the_wrong_thing_is_refused(tokenizer, template, cause):
    messages = [{"role": "system", "content": "Rules"}, *talk("a", "<think>Hm</think>b")]
    with pytest.raises(headrace.Error, match=cause):
        run(Chat(tokenizer, chat_template=template), messages)


def test_bad_options_are_refused(tokenizer):
    with pytest.raises(headrace.InvalidError, match="AutoTokenizer"):
        Chat("tokenizer.json")
    for name, value in [("max_length", 0), ("special_tokens", "all"), ("special_tokens", ["x"])]:
        with pytest.raises(headrace.InvalidError, match=name):
            Chat(tokenizer, **{name: value})


def test_the_version_follows_what_decides_the_result(tokenizer):
    grown = copy.deepcopy(tokenizer)
    grown.add_tokens(["<new>"])
    options = [
        {},
        {"chat_template": PLAIN},
        {"max_length": 9},
        {"tools": None},
        {"special_tokens": "match"},
        {"template_kwargs": {"a": 1}},
        {"date": datetime.date(2030, 1, 1)},
    ]
    versions = [Chat(tokenizer, **some).version for some in options] + [Chat(grown).version]
    assert len(set(versions)) == len(versions)
    used = copy.deepcopy(tokenizer)
    used("text", truncation=True, max_length=3, padding=True)
    assert Chat(used).version == versions[0]


def test_a_pickled_copy_gives_the_same_on_many_threads(tokenizer, plain):
    other, rng = pickle.loads(pickle.dumps(plain)), random.Random(2)
    assert (other.version, other.inputs) == (plain.version, plain.inputs)
    chats = [random_chat(rng) for _ in range(200)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda messages: run(other, messages), chats))
    assert results == [[expect(tokenizer, chatml(messages))] for messages in chats]
