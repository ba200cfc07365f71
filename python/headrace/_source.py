"""One of the sets of shards that a loader mixes."""

import re
from collections.abc import Iterable
from typing import Any

from ._keywords import SourceKeywords
from ._options import Settings, make_options, texts_of, unknown_keyword, without_secrets


class Source(SourceKeywords):
    """Shards with a weight, a format and a shuffle of their own.

    Give a list of them to a Loader, in place of its files:

        Loader([Source("web/*", weight=7), Source("books/*", weight=3, shuffle="blocks")], features)
    """

    def _configure(self, keywords: dict[str, Any]) -> None:
        declared = SourceKeywords.__init__.__annotations__
        if unknown := keywords.keys() - declared.keys():
            raise unknown_keyword(min(unknown), declared, " of a Source")
        settings = {
            name: texts_of(name, name, value, declared)
            for name, value in keywords.items()
            if value is not None or name in ("files", "weight")
        }
        self._files = settings.pop("files")
        self._values = {name: keywords[name] for name in settings}
        # Alone, a value with a comma in it is refused; in the text it would be two settings.
        make_options({name: texts for name, texts in settings.items() if name != "weight"})
        quoted = ('"' + pattern.replace('"', '""') + '"' for pattern in self._files)
        self._text = ",".join(
            [*quoted, *(f"{name}={text}" for name, texts in settings.items() for text in texts)]
        )
        make_options({"source": [self._text]})

    def __repr__(self) -> str:
        shown = [without_secrets(pattern) for pattern in self._files]
        files = shown[0] if len(shown) == 1 else shown
        values = "".join(f", {name}={value!r}" for name, value in self._values.items())
        return f"headrace.Source({files!r}{values})"


Sources = Source | Iterable[Source]


def take_sources(keywords: dict[str, Any]) -> Settings:
    """If a Loader's files are sources, remove them and give their option."""
    files = keywords["files"]
    if isinstance(files, Iterable) and not isinstance(files, str | bytes):
        files = keywords["files"] = list(files)
    given = files if isinstance(files, list) else [files]
    texts = [source._text for source in given if isinstance(source, Source)]
    if not texts:
        return {}
    if len(texts) < len(given) or keywords["file_pattern"] is not None:
        raise TypeError("there are both paths and a Source; make the paths a Source too")
    del keywords["files"]
    return {"source": texts}


def has_option(settings: Settings, names: Iterable[str]) -> bool:
    """Whether the loader or any of its sources sets one of them."""
    sources = [re.sub(r'"[^"]*"', "", text) for text in settings.get("source", [])]
    return any(name in settings or any(f",{name}=" in text for text in sources) for name in names)


def is_shuffled(settings: Settings) -> bool:
    """Whether any source is, by its own option or by the loader's."""
    shared = settings.get("shuffle", ["none"])
    own = (
        re.findall(r",shuffle=(\w+)", text.rpartition('"')[2])
        for text in settings.get("source", [""])
    )
    return any((mode or shared) != ["none"] for mode in own)
