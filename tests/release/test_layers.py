"""Folders depend one way, as the table in docs/architecture.md says."""

import re

import pytest
from harness import ROOT

MAY_USE = {
    "include": [],
    "base": [],
    "io": ["base"],
    "ops": ["base"],
    "engine": ["base", "io", "ops"],
    "cli": [],
    "python/native": [],
    "examples": [],
    "perf/harness": ["cli"],
}


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_folder_includes_only_what_it_may(folder):
    allowed = [ROOT / name for name in (folder, *MAY_USE[folder])]
    sources = list((ROOT / folder).rglob("*.[ch]"))
    assert sources
    for source in sources:
        for name in re.findall(r'^#\s*include ["<](.*)[">]', source.read_text(), re.M):
            for header in (ROOT / name, source.parent / name):
                if header.is_file():
                    assert any(map(header.resolve().is_relative_to, allowed)), f"{source}: {name}"
