"""Finds the manual's pages, and the code in them."""

import json
import re

from harness import ROOT

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])


def text_of(name):
    [page] = [page for page in PAGES if page.stem == name]
    return page.read_text()


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(name), re.S | re.M)


def write_byte_tokenizer(path):
    """It stands in for the one that an example names. Each byte is its own id."""
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)}
    model = {"type": "BPE", "vocab": vocabulary, "merges": [], "byte_fallback": True}
    path.write_text(json.dumps({"version": "1.0", "added_tokens": [], "model": model}))
