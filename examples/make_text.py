"""Writes what the examples on text read: make_text.py FOLDER.

That is short stories in Parquet, each with a score for its quality, chats about them in JSON
Lines, and a tokenizer with a chat template, laid out as a model's folder has it. It needs
pyarrow, and tokenizers 0.x, since 1.x cannot train.
"""

import json
import random
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import tokenizers

HOMES = {"fox": "forest", "frog": "pond", "goat": "hills", "crab": "sea", "owl": "barn"}
DEEDS = ["sleeps", "sings", "hides", "plays", "eats"]
TEMPLATE = (
    "{% for message in messages %}<|{{ message.role }}|>{{ message.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)


def story(rng: random.Random) -> dict[str, object]:
    animals = rng.choices(list(HOMES), k=rng.randint(1, 8))
    words = " ".join(f"The {a} {rng.choice(DEEDS)} in the {HOMES[a]}." for a in animals).split()
    score = rng.randint(1, 5)
    if score < 3:
        rng.shuffle(words)
    return {"text": " ".join(words), "score": score}


def chat(rng: random.Random) -> dict[str, object]:
    messages = []
    for animal in rng.choices(list(HOMES), k=rng.randint(1, 3)):
        messages.append({"role": "user", "content": f"Where is the {animal}?"})
        messages.append(
            {"role": "assistant", "content": f"The {animal} is in the {HOMES[animal]}."}
        )
    return {"messages": messages}


def main() -> None:
    folder, rng = Path(sys.argv[1]), random.Random(0)
    for name in ("text", "tokenizer"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    stories = [story(rng) for _ in range(4000)]
    for number in range(4):
        table = pa.Table.from_pylist(stories[number::4])
        pq.write_table(table, folder / "text" / f"part-{number}.parquet")
    (folder / "chats.jsonl").write_text("".join(json.dumps(chat(rng)) + "\n" for _ in range(1000)))

    tokenizer = tokenizers.ByteLevelBPETokenizer()
    special = ["<|end|>", "<|user|>", "<|assistant|>"]
    texts = [each["text"] for each in stories]
    tokenizer.train_from_iterator(texts, 384, special_tokens=special, show_progress=False)
    tokenizer.save(str(folder / "tokenizer" / "tokenizer.json"))
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": "<|end|>",
        "chat_template": TEMPLATE,
    }
    (folder / "tokenizer" / "tokenizer_config.json").write_text(json.dumps(config))


if __name__ == "__main__":
    main()
