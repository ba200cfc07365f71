"""Chat templates with the habits of stock ones, each beside what a model should learn from it.

`expected` is written out by hand, with no Jinja. It gives a chat's samples as text, in which
OPEN and CLOSE stand around what is learned.
"""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

OPEN, CLOSE = "⟦", "⟧"
START, END, EOS = "<|im_start|>", "<|im_end|>", "<|endoftext|>"
PROMPT = "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"


class Format(NamedTuple):
    template: str | None
    expected: Callable


def talk(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def expect(tokenizer, annotated):
    """The ids and labels of a text in which OPEN and CLOSE stand around what is learned."""
    stretches = re.split(f"[{OPEN}{CLOSE}]", annotated)
    is_learned = [n % 2 for n, stretch in enumerate(stretches) for _ in stretch]
    found = tokenizer("".join(stretches), add_special_tokens=False, return_offsets_mapping=True)
    pairs = zip(found.input_ids, found.offset_mapping, strict=True)
    labels = [id_ if any(is_learned[start:end]) else -100 for id_, (start, end) in pairs]
    return {"input_ids": found.input_ids, "labels": labels}


def learned(text):
    return OPEN + text + CLOSE


def replies(chat):
    return [number for number, message in enumerate(chat) if message["role"] == "assistant"]


def chatml(chat, text=lambda message: message["content"], learn=True):
    turns = []
    for message in chat:
        body = text(message) + END
        is_learned = learn and message["role"] == "assistant"
        turns.append(f"{START}{message['role']}\n{learned(body) if is_learned else body}\n")
    return "".join(turns)


def each(body, before="", after=PROMPT):
    return before + "{% for m in messages %}" + body + "{% endfor %}" + after


def turn(text):
    return "{{ '<|im_start|>' + m.role + '\n' + " + text + " + '<|im_end|>\n' }}"


def marked(before, inside, after):
    reply = "{{ %s }}{%% generation %%}{{ %s }}{%% endgeneration %%}{{ %s }}"
    return each(
        "{% if m.role == 'assistant' %}"
        + reply % (before, inside, after)
        + ("{% else %}" + turn("m.content") + "{% endif %}")
    )


def smollm(chat):
    text = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
    system = [] if chat[0]["role"] == "system" else [{"role": "system", "content": text}]
    return [chatml(system + chat)]


def without_thinking(message):
    is_reply = message["role"] == "assistant"
    return message["content"].split("</think>")[-1] if is_reply else message["content"]


def drops_thinking(chat):
    """An earlier turn that has thinking needs a sample of its own. The others share the last."""
    apart = [n for n in replies(chat)[:-1] if "</think>" in chat[n]["content"]]
    samples = [chatml(chat[:n], without_thinking, learn=False) + chatml([chat[n]]) for n in apart]
    shared = [chatml([m], without_thinking, n not in apart) for n, m in enumerate(chat[:-1])]
    return [*samples, "".join(shared) + chatml(chat[-1:])]


def instructions(chat, system_at=None, only=None):
    system = chat[0]["content"] + "\n\n" if chat[0]["role"] == "system" else ""
    text = START
    for number, message in enumerate(chat):
        if message["role"] == "user":
            text += f"[INST] {system if number == system_at else ''}{message['content']} [/INST]"
        elif message["role"] == "assistant":
            reply = f" {message['content']}{END}"
            text += learned(reply) if only in (None, number) else reply
    return text


def moves_system(chat):
    if chat[0]["role"] != "system":
        return [instructions(chat)]
    return [instructions(chat[: n + 1], system_at=n - 1, only=n) for n in replies(chat)]


def instructing(has_system):
    return each(
        "{% if m.role == 'user' %}[INST] {% if messages[0].role == 'system' and "
        + has_system
        + " %}{{ messages[0].content + '\n\n' }}{% endif %}{{ m.content }} [/INST]"
        "{% elif m.role == 'assistant' %} {{ m.content + eos_token }}{% endif %}",
        before="{{ bos_token }}",
        after="",
    )


def closes_last(chat):
    return [
        chatml(chat[:n], learn=False) + f"{START}assistant\n" + learned(chat[n]["content"] + EOS)
        for n in replies(chat)
    ]


def with_calls(message):
    calls = [call["function"] for call in message.get("tool_calls", ())]
    return (message["content"] or "") + "".join(
        f"<call>{call['name']}{json.dumps(call['arguments'], ensure_ascii=False)}</call>"
        for call in calls
    )


def calling(arguments):
    return each(
        "{{ '<|im_start|>' + m.role + '\n' + m.content }}{% if 'tool_calls' in m %}"
        "{% for c in m.tool_calls %}<call>{{ c.function.name + " + arguments + " }}</call>"
        "{% endfor %}{% endif %}{{ '<|im_end|>\n' }}",
        before="{% if tools %}{{ tools | tojson }}{% endif %}",
    )


HEADER = "'<|im_start|>assistant\n'"
FORMATS = {
    "stock": Format(None, smollm),
    "markers": Format(marked(HEADER, "m.content + '<|im_end|>'", "'\n'"), lambda c: [chatml(c)]),
    "markers that take the header and not the end": Format(
        marked("''", HEADER + " + m.content", "'<|im_end|>\n'"), lambda c: [chatml(c)]
    ),
    "trims, with a date": Format(
        each(turn("m.content | trim"), before="{{ strftime_now('%d %b %Y') }}"),
        lambda c: ["01 Jan 2025" + chatml(c, lambda message: message["content"].strip())],
    ),
    "has no generation prompt": Format(each(turn("m.content"), after=""), lambda c: [chatml(c)]),
    "opens thinking in its prompt": Format(
        each(turn("m.content"), after=PROMPT.replace("\n", "\n<think>\n")),
        lambda c: [chatml(c).replace(OPEN + "<think>\n", "<think>\n" + OPEN)],
    ),
    "takes only parts": Format(
        each(turn("m.content | map(attribute='text') | join")), lambda c: [chatml(c)]
    ),
    "ends the chat with EOS": Format(
        each(turn("m.content"), after=PROMPT.replace("{% endif", "{% else %}" + EOS + "{% endif")),
        lambda c: [chatml(c) + EOS],
    ),
    "drops earlier thinking": Format(
        each(
            turn(
                "(m.content.split('</think>')[-1] if m.role == 'assistant' and not loop.last"
                " else m.content)"
            )
        ),
        drops_thinking,
    ),
    "has the system prompt in the first question": Format(
        instructing("loop.index0 == 1"), lambda c: [instructions(c, system_at=1)]
    ),
    "moves the system prompt to the last question": Format(
        instructing("loop.revindex <= 2"), moves_system
    ),
    "loses the system prompt after a reply": Format(instructing("loop.last"), moves_system),
    "closes the last turn otherwise": Format(
        each(
            "{% if loop.last and m.role == 'assistant' %}"
            "{{ '<|im_start|>assistant\n' + m.content + '<|endoftext|>' }}"
            "{% else %}" + turn("m.content") + "{% endif %}"
        ),
        closes_last,
    ),
}
