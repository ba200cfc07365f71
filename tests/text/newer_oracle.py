"""Headrace's ids beside those of tokenizers 1.x, which runs apart from the 0.23 of the tests."""

import atexit
import json
import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest
from harness import missing
from oracle import headrace_ids
from published import CACHE

REQUIREMENT = "tokenizers==1.0.1"

SERVER = """
import pickle, sys, tokenizers
while sys.stdin.buffer.peek():
    file, texts, limit, keywords = pickle.load(sys.stdin.buffer)
    try:
        saved = tokenizers.Tokenizer.from_str(file).to_str()
        tokenizer = tokenizers.Tokenizer.from_str(saved).compile()
    except ValueError as error:
        answer = None, str(error)
    else:
        keywords |= {"padding": None, "truncation": limit and tokenizers.Truncation(limit)}
        answer = saved, [tokenizer.encode(text, **keywords).ids for text in texts]
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.buffer.flush()
"""


class RejectedError(Exception):
    """tokenizers 1.x does not load the file."""


def environment():
    """That of a Python which imports tokenizers 1.x."""
    folder = CACHE / REQUIREMENT.replace("==", "-")
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            target = Path(scratch, "target")
            pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:"]
            command = [*pip, "--target", target, REQUIREMENT]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                missing(f"{REQUIREMENT}, which pip cannot download: {done.stderr[-200:]}")
            with suppress(OSError):  # Another run was faster.
                target.rename(folder)
    return os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{os.environ['PYTHONPATH']}"}


@cache
def server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, "-c", SERVER], env=environment(), **pipes)
    atexit.register(process.communicate)
    return process


def saved_and_ids(file, texts=(), *, plain=False, match=True, truncate=None):
    """The file as tokenizers 1.x saves it, and the ids that it gives."""
    keywords = {"add_special_tokens": not plain, "encode_special_tokens": not match}
    pickle.dump((json.dumps(file), texts, truncate, keywords), server().stdin)
    server().stdin.flush()
    saved, answer = pickle.load(server().stdout)
    if saved is None:
        raise RejectedError(answer)
    assert '"version":"2.0"' in saved
    return saved.encode(), answer


def check(file, texts, *, plain=False, match=True, truncate=None):
    saved, rows = saved_and_ids(file, texts, plain=plain, match=match, truncate=truncate)
    modifiers = "tokenize" + "=plain" * plain + f",truncate={truncate}" * bool(truncate)
    ours = headrace_ids(saved, texts, modifiers, special_tokens="match" if match else "text")
    for text, found, wanted in zip(texts, ours, rows, strict=True):
        if found != wanted:
            pairs = enumerate(zip([*found, -1], [*wanted, -1], strict=False))
            at = next(at for at, (one, other) in pairs if one != other)
            near = slice(max(at - 8, 0), at + 8)
            pytest.fail(f"at id {at} of {text[:300]!a}:\n{found[near]}, not\n{wanted[near]}")
