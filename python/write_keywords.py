"""Prints headrace/_keywords.py from the option table: write_keywords.py LIBHEADRACE_SO."""

import ctypes
import itertools
import sys
import textwrap
from collections.abc import Iterator
from typing import NamedTuple


class Keyword(NamedTuple):
    name: str
    annotation: str
    default: str
    help: str


# By how the table spells a value. Any other word in capitals is text.
TYPES = {
    "N": ["int"],
    "N,...": ["Sequence[int]"],
    "SIZE": ["int", "str"],
    "RATIO": ["float"],
    "SECONDS": ["int"],
    "FILE": ["Path"],
    "FOLDER": ["Path"],
    "PATTERN": ["Path"],
    "STATE": ["State", "str"],
}

# Where Python takes more than the command does.
ANNOTATIONS = {
    "files": "Files | Sources",
    "feature": "Features",
    "allow_changes": "Sequence[str] | str",
    "map_input": "Iterable[str] | str",
    "tokenizer": "Path | Tokenizer",
    "where": "Iterable[str] | str",
}
NOTES = {
    "files": "A list of those works too, and a list of Source mixes them.",
    "shuffle": 'True is "auto".',
    "tokenizer": "A tokenizers.Tokenizer or a Transformers tokenizer works too.",
    "map_input": "By default the function's attribute inputs, if it has one.",
    "map_version": "By default the function's attribute version, if it has one.",
    "steps": "Later loops are empty.",
    "span_epochs": "The whole run is then one loop.",
    "rank": "torch.distributed is asked before them. Among several processes, give this or group.",
    "on_error": "Each report is a SkippedRecordWarning.",
}
OTHER_HELP = {
    "feature": "The command's name for features.",
    "epochs": "Epochs in one loop, which ends on a multiple of this. 0 makes it endless.",
    "resume": "Go on from a state_dict(), or from the text of a position.",
}

FEATURES = Keyword(
    "features",
    "Features | None",
    "None",
    'The columns, as {"ids": "int64[-1]"} or ["ids:int64[-1]"]. inspect() suggests them. With '
    'none, a batch has one bytes column, "record".',
)
SOURCE_FILES = Keyword("files", "Files", "", "A path, a pattern or a list of them.")
WEIGHT = Keyword(
    "weight", "float", "1", "Its share of the mix, in weight_unit, beside the others'."
)
PYTHON_ONLY = [
    Keyword(
        "credentials",
        "object",
        "None",
        "For URLs: a boto3 or botocore Session, google-auth credentials, tokens as "
        '{"hf://": token, "https://host": token}, a list of those, or a function that returns '
        "them.",
    ),
    Keyword(
        "group",
        "object",
        "None",
        "Gives rank and world_size: the data-parallel ProcessGroup, DeviceMesh or mpi4py "
        "communicator.",
    ),
    Keyword(
        "framework",
        'Literal["numpy", "torch"] | None',
        "None",
        '"torch" gives tensors over the same memory. By default "numpy", unless there is a device.',
    ),
    Keyword(
        "device",
        "object",
        "None",
        'A torch device such as "cuda". Batches are copied there ahead of the loop.',
    ),
    Keyword(
        "map",
        "Map | None",
        "None",
        "map(record, rng) runs on each record before it is shuffled, tokenized and packed. It gets "
        "a dict, and returns a dict of the fields that the features read, several, or None.",
    ),
    Keyword(
        "transform",
        "Transform | None",
        "None",
        "transform(batch, rng) runs on each batch, in parallel, and the loop gets its results in "
        "order. Seed and step fix rng, a NumPy Generator, and draws from the global generators.",
    ),
    Keyword(
        "transform_threads",
        "int | None",
        "None",
        "How many calls of it run at once. By default the same as threads.",
    ),
    Keyword(
        "transform_processes",
        "int | None",
        "None",
        "Run it in so many worker processes, or with 0 in none. By default it runs on threads, and "
        "moves to processes if it draws from a global generator.",
    ),
]

HEADING = '''\
# Generated from the option table by `make update-docs`; do not edit.
# fmt: off
"""The keywords of a Loader and a Source, spelled out for editors, type checkers and help()."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Never

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from ._map import Map
    from ._options import Features, Files, Path
    from ._source import Sources
    from ._state import State
    from ._tokenizer import Tokenizer
    from ._transform import Transform
'''

CLASS = '''\



class {name}:
    def __init__(
        self,
{parameters}
        **unknown: Never,
    ) -> None:
        """{summary}

        Args:
{arguments}

        Raises:
{raises}
        """
        keywords = dict(locals())
        del keywords["self"], keywords["unknown"]
        self._configure(keywords | unknown)

    def _configure(self, keywords: dict[str, Any]) -> None:
        raise NotImplementedError
'''


class OptionInfo(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("name", "value_name", "default", "group", "help")),
        ("repeatable", ctypes.c_bool),
        ("alias", ctypes.c_char_p),
        ("per_source", ctypes.c_bool),
    )


def read_table(library: str) -> Iterator[OptionInfo]:
    option_info = ctypes.CDLL(library).hr_option_info
    option_info.restype = ctypes.POINTER(OptionInfo)
    rows = (option_info(ctypes.c_size_t(index)) for index in itertools.count())
    return (row.contents for row in itertools.takewhile(bool, rows))


def annotation_of(name: str, row: OptionInfo) -> str:
    if name in ANNOTATIONS:
        return ANNOTATIONS[name]
    if not row.value_name:
        return "bool"
    forms = row.value_name.decode().split("|")
    words = [f'"{form}"' for form in forms if form.islower()]
    types = [kind for form in forms if not form.islower() for kind in TYPES.get(form, ["str"])]
    types += ["bool"] * (name in {"shuffle", "header"}) + [f"Literal[{', '.join(words)}]"] * bool(
        words
    )
    one = " | ".join(dict.fromkeys(types))
    return f"{one} | list[{one}]" if row.repeatable else one


def default_of(annotation: str, text: str) -> str:
    if annotation == "bool":
        return text.capitalize()
    is_number = annotation.startswith(("int", "float")) and text.replace(".", "").isdecimal()
    return text if is_number else f'"{text}"'


def keyword_of(row: OptionInfo) -> Keyword:
    name = row.name.decode()
    annotation = annotation_of(name, row)
    text = f"{OTHER_HELP.get(name, row.help.decode())} {NOTES.get(name, '')}"
    if row.default is None:
        return Keyword(name, f"{annotation} | None", "None", text)
    return Keyword(name, annotation, default_of(annotation, row.default.decode()), text)


def alias_of(row: OptionInfo) -> Keyword:
    name = row.name.decode()
    annotation = f"{annotation_of(name, row).removesuffix(' | Sources')} | None"
    return Keyword(row.alias.decode(), annotation, "None", f"RecordInput's name for {name}.")


def describe(keyword: Keyword) -> str:
    text = f"{keyword.name}: {keyword.help.strip()}".replace("\\", "\\\\")
    return textwrap.fill(
        text, 100, initial_indent=" " * 12, subsequent_indent=" " * 16, break_on_hyphens=False
    )


def source_keyword_of(row: OptionInfo) -> Keyword:
    keyword = keyword_of(row)
    return keyword._replace(annotation=f"{annotation_of(keyword.name, row)} | None", default="None")


def class_text(
    name: str, summary: str, raises: list[str], positional: list[Keyword], others: list[Keyword]
) -> str:
    keywords = positional + others
    parameters = [
        f"{each.name}: {each.annotation} = {each.default}".removesuffix(" = ") for each in keywords
    ]
    parameters.insert(len(positional), "*")
    return CLASS.format(
        name=name,
        summary=summary,
        parameters="\n".join(f"        {parameter}," for parameter in parameters),
        arguments="\n".join(map(describe, keywords)),
        raises=textwrap.indent("\n".join(raises), " " * 12),
    )


def main() -> None:
    # Sources are given as files, and index_output acts only in `headrace index`.
    table = [row for row in read_table(sys.argv[1]) if row.name not in (b"source", b"index_output")]
    options = {row.name: keyword_of(row) for row in table}
    positional = [options.pop(b"files"), FEATURES]
    other_names = [options.pop(b"feature"), *(alias_of(row) for row in table if row.alias)]
    loader = class_text(
        "Keywords",
        "Check the keywords and find the shards. Reading begins with the first loop.",
        [
            "TypeError, ValueError: A keyword or a feature is wrong.",
            "FileNotFoundError: A shard is missing.",
        ],
        positional,
        [*options.values(), *PYTHON_ONLY, *other_names],
    )
    source = class_text(
        "SourceKeywords",
        "Check the keywords. Those that are None take the Loader's value.",
        ["TypeError, ValueError: A keyword is wrong."],
        [SOURCE_FILES],
        [WEIGHT, *(source_keyword_of(row) for row in table if row.per_source)],
    )
    print(HEADING, loader, source, sep="\n", end="")


if __name__ == "__main__":
    main()
