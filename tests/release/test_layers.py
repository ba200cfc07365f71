"""Folders depend one way, as the tables in docs/architecture.md say."""

import re
from graphlib import TopologicalSorter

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


def includes(folder):
    """Each source of a folder, with each header of the project that it includes."""
    sources = list((ROOT / folder).rglob("*.[ch]"))
    assert sources
    for source in sources:
        for name in re.findall(r'^#\s*include ["<](.*)[">]', source.read_text(), re.M):
            for header in (ROOT / name, source.parent / name):
                if header.is_file():
                    yield source.relative_to(ROOT), header.resolve().relative_to(ROOT)


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_folder_includes_only_what_it_may(folder):
    for source, header in includes(folder):
        assert any(map(header.is_relative_to, (folder, *MAY_USE[folder]))), f"{source}: {header}"


def documented_order(top):
    """The parts of a folder, as the manual's table lists them: each may use those above it."""
    manual = (ROOT / "docs/architecture.md").read_text()
    return re.findall(rf"^\| `{top}/([\w.]+)/?` \|", manual, re.M)


@pytest.mark.parametrize("top", ["engine", "io", "ops"])
def test_the_folders_inside_it_depend_one_way(top):
    order = [part.removesuffix(".h") for part in documented_order(top)]

    def rank(path):
        part = path.parts[1].split(".")[0].removesuffix("_kind")
        assert part in order, f"docs/architecture.md does not list {path}"
        return order.index(part)

    for source, header in includes(top):
        if header.is_relative_to(top):
            assert rank(header) <= rank(source), f"{source}: {header}"


def test_the_modules_of_the_engine_form_no_cycle():
    modules = TopologicalSorter()
    for source, header in includes("engine"):
        # The option `source` holds options itself, so parsing them is recursive.
        if source.with_suffix("") != header.with_suffix("") and source.parts[1] != "options":
            modules.add(source.with_suffix(""), header.with_suffix(""))
    assert list(modules.static_order())


def test_only_the_options_and_the_public_calls_see_all_options():
    for source, header in includes("engine"):
        if header.match("engine/options/options.h"):
            assert source.parts[1] in ("options", "api"), source
