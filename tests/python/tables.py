"""Seeded random tables, and an oracle: what a Loader must give for a table that pyarrow has read.

The oracle works from the manual's account of features, and shares nothing with the library.
"""

import math
import random
import re
import struct
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pytest

import headrace

pa = pytest.importorskip("pyarrow")

INTEGERS = [pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [pa.float16(), pa.float32(), pa.float64()]
STRINGS = [pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), pa.binary(5)]
TIMES = [
    *(pa.date32(), pa.time32("ms"), pa.time64("us"), pa.time64("ns"), pa.duration("us")),
    *(pa.timestamp("ms"), pa.timestamp("us", "UTC"), pa.timestamp("ns")),
]
DECIMALS = [pa.decimal128(7, 2), pa.decimal128(15, 0), pa.decimal128(30, 4)]
PRIMITIVES = [pa.bool_(), *INTEGERS, *FLOATS, *STRINGS, *TIMES, *DECIMALS]

NESTED = {
    "ids": pa.list_(pa.int32()),
    "words": pa.large_list(pa.string()),
    "flags": pa.list_(pa.bool_()),
    "lists": pa.list_(pa.list_(pa.int64())),
    "cube": pa.list_(pa.list_(pa.list_(pa.int16()))),
    "vector": pa.list_(pa.float32(), 3),
    "matrix": pa.list_(pa.list_(pa.uint8(), 2), 3),
    "boxes": pa.list_(pa.list_(pa.float64(), 4)),
    "meta": pa.struct({"a": pa.int8(), "b": pa.struct({"c": pa.string(), "d": pa.float64()})}),
    "messages": pa.list_(pa.struct({"role": pa.string(), "ids": pa.list_(pa.uint16())})),
    "counts": pa.map_(pa.string(), pa.int32()),
}

WORDS = ["", "a", "the", "naïve", "日本語", "🙂", 'say "x"\\', "two\nlines", "\0\x7f\x85", " edge "]
SPECIAL_FLOATS = [0.0, -0.0, 1.0, -3.0, math.inf, -math.inf, math.nan]
DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


# ---- Random tables ----


def is_list(kind):
    return isinstance(kind, (pa.ListType, pa.LargeListType, pa.FixedSizeListType))


def random_integer(rng, kind):
    low = -(2 ** (kind.bit_width - 1)) if pa.types.is_signed_integer(kind) else 0
    high = low + 2**kind.bit_width - 1
    return rng.choice([low, high, rng.randint(low, high), *(rng.randrange(100) for _ in range(3))])


def random_float(rng, kind):
    if rng.random() < 0.1:
        return rng.choice(SPECIAL_FLOATS)
    code = {16: "<e", 32: "<f", 64: "<d"}[kind.bit_width]
    number = struct.unpack(code, rng.randbytes(kind.bit_width // 8))[0]
    return number if rng.random() < 0.5 and not math.isnan(number) else rng.randrange(800) / 8


def random_primitive(rng, kind):
    if pa.types.is_boolean(kind):
        return rng.random() < 0.5
    if pa.types.is_integer(kind):
        return random_integer(rng, kind)
    if pa.types.is_floating(kind):
        return random_float(rng, kind)
    if pa.types.is_decimal(kind):
        bound = 10 ** rng.randint(1, min(kind.precision, 25))
        return Decimal(rng.randint(1 - bound, bound - 1)).scaleb(-kind.scale)
    if pa.types.is_time(kind):
        return rng.randrange(DAY[kind.unit])
    if pa.types.is_temporal(kind):
        return rng.randint(-(10**5), 10**5 if kind.bit_width == 32 else 10**13)
    if pa.types.is_fixed_size_binary(kind):
        return rng.randbytes(kind.byte_width)
    if "binary" in str(kind):
        return rng.randbytes(rng.choice([0, 1, 3, 12, 13, 40]))
    return "".join(rng.choices(WORDS, k=rng.choice([1, 1, 2, 9])))


def random_value(rng, kind, nulls):
    """nulls is the share of them, at every level."""
    if pa.types.is_null(kind) or rng.random() < nulls:
        return None
    if pa.types.is_struct(kind):
        return {field.name: random_value(rng, field.type, nulls) for field in kind}
    if pa.types.is_map(kind):
        keys = rng.sample(WORDS, rng.randrange(4))
        return [(key, random_value(rng, kind.item_type, nulls)) for key in keys]
    if is_list(kind):
        count = getattr(kind, "list_size", rng.choice([0, 1, 2, 3, 7]))
        return [random_value(rng, kind.value_type, nulls) for _ in range(count)]
    return random_primitive(rng, kind)


def random_array(rng, kind, rows, nulls):
    """Some have few distinct values, in runs, which writers encode in other ways."""
    if pa.types.is_dictionary(kind):
        return random_array(rng, kind.value_type, rows, nulls).dictionary_encode().cast(kind)
    values = [random_value(rng, kind, nulls) for _ in range(rows)]
    if rng.random() < 0.3:
        few, run = values[:5], rng.choice([1, 9, 70])
        values = [few[row // run % len(few)] for row in range(rows)]
    return pa.array(values, kind)


def random_type(rng, primitives=PRIMITIVES, depth=3):
    form = rng.choice(["leaf", "leaf", "list", "list", "fixed", "struct"]) if depth else "leaf"
    if form == "leaf":
        return rng.choice(primitives)
    if form == "struct":
        names = "xyz"[: rng.randint(1, 3)]
        return pa.struct({name: random_type(rng, primitives, depth - 1) for name in names})
    size = rng.randint(1, 3) if form == "fixed" else -1
    return pa.list_(random_type(rng, primitives, depth - 1), size)


def table_of(kinds, seed=0, rows=300, nulls=None):
    """A column for each of a dict's types. Without nulls, each draws its share of them."""
    rng = random.Random(seed)
    shares = [0, 0, 0.03, 0.3, 0.9] if nulls is None else [nulls]
    return pa.table({n: random_array(rng, t, rows, rng.choice(shares)) for n, t in kinds.items()})


def named(kinds):
    return {re.sub(r"\W+", "_", str(kind)).strip("_"): kind for kind in kinds}


def every_type(seed=0, rows=300, nulls=None):
    return table_of(named(PRIMITIVES) | NESTED, seed, rows, nulls)


def random_table(seed, rows=300, primitives=PRIMITIVES, columns=8):
    """The schema is random too."""
    rng = random.Random(seed)
    return table_of({f"c{n}": random_type(rng, primitives) for n in range(columns)}, seed, rows)


# ---- What pyarrow says that a table holds ----


@dataclass
class Leaf:
    kind: object
    depth: int  # The lists around an item.
    rows: list  # Numbers or bytes, in lists that deep. None may stand at any level.


def primitive_values(array):
    kind = array.type
    if pa.types.is_temporal(kind):
        return array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).to_pylist()
    if pa.types.is_decimal(kind):
        number = float if kind.scale else int
        return [None if value is None else number(value) for value in array.to_pylist()]
    return [value.encode() if isinstance(value, str) else value for value in array.to_pylist()]


def list_bounds(array):
    if pa.types.is_fixed_size_list(array.type):
        starts = range(array.offset, array.offset + len(array) + 1)
        return [start * array.type.list_size for start in starts]
    return array.offsets.to_pylist()


def array_leaves(name, array):
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        yield from array_leaves(name, array.storage)
    elif pa.types.is_dictionary(kind):
        yield from array_leaves(name, array.dictionary_decode())
    elif pa.types.is_struct(kind):
        for field, child in zip(kind, array.flatten(), strict=True):
            yield from array_leaves(f"{name}.{field.name}", child)
    elif is_list(kind) or pa.types.is_map(kind):
        items, bounds, nulls = array.values, list_bounds(array), array.is_null().to_pylist()
        if pa.types.is_map(kind):
            items = pa.StructArray.from_arrays(items.flatten(), ["key", "value"])
        for key, leaf in array_leaves(name, items):
            rows = [
                None if is_null else leaf.rows[bounds[row] : bounds[row + 1]]
                for row, is_null in enumerate(nulls)
            ]
            yield key, Leaf(leaf.kind, leaf.depth + 1, rows)
    else:
        yield name, Leaf(kind, 0, primitive_values(array))


def leaves(table):
    """Each key that Headrace finds in the table, with its values."""
    found = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        for chunk in column.chunks or [pa.array([], column.type)]:
            for key, leaf in array_leaves(name, chunk):
                found.setdefault(key, Leaf(leaf.kind, leaf.depth, [])).rows += leaf.rows
    return found


def items_of(value, depth):
    """In stored order. A null list has none."""
    if depth == 0:
        return [value]
    return [item for part in value or [] for item in items_of(part, depth - 1)]


# ---- What a feature makes of that ----


class Feature:
    def __init__(self, name, text):
        kind, shape, rest = re.fullmatch(r"(\w+)(?:\[(.*?)\])?(.*)", text, re.DOTALL).groups()
        words = re.findall(r""",(\w+)(?:=("(?:\\.|[^"\\])*"|\[.*?\]|[^,]*))?""", rest)
        self.modifiers = {word: value.strip('"') for word, value in words}
        self.key = self.modifiers.get("from", name)
        self.shape = [int(size) for size in shape.split(",")] if shape else []
        self.dtype = np.dtype(object if kind == "bytes" else kind)
        self.zero = b"" if kind == "bytes" else 0

    def value_of(self, modifier):
        text = self.modifiers.get(modifier)
        if not text:
            return self.zero
        if self.dtype == object:
            return text.encode()
        number = float if self.dtype.kind == "f" else int
        return number({"false": "0", "true": "1"}.get(text, text))

    def is_missing(self, value, depth):
        if value is None or "empty_is_missing" not in self.modifiers:
            return value is None
        return not (value if "list" in self.modifiers else items_of(value, depth))

    def filled(self, items, shape):
        if None in items:
            assert self.modifiers.get("default", "[")[:1] != "[", "nothing stands for a null item"
            items = [self.value_of("default") if item is None else item for item in items]
        if not items:
            return np.zeros([max(size, 0) for size in shape], self.dtype)
        array = np.array(items, self.dtype)
        if self.dtype.kind == "f":
            assert np.array_equal(array, np.array(items, float), equal_nan=True), "it is too narrow"
        return array.reshape(shape)

    def row(self, value, depth):
        """An array; with the modifier list, a list of one for each step."""
        is_stepped = "list" in self.modifiers
        if not self.is_missing(value, depth):
            if not is_stepped:
                return self.filled(items_of(value, depth), self.shape)
            return [self.filled(items_of(step, depth - 1), self.shape[1:]) for step in value]
        if self.modifiers.get("default", "[]") == "[]":
            assert -1 in self.shape, "nothing stands for a null"
            return [] if is_stepped else self.filled([], self.shape)
        row = np.full([abs(size) for size in self.shape], self.value_of("default"), self.dtype)
        return [row[step, ...] for step in range(len(row))] if is_stepped else row

    def padded(self, rows):
        """The batch, and where it has no padding."""
        is_stepped = "list" in self.modifiers
        parts = [((number,), row) for number, row in enumerate(rows)]
        if is_stepped:
            parts = [((*at, n), step) for at, row in parts for n, step in enumerate(row)]
        shape = [len(rows), *(max(size, 0) for size in self.shape)]
        for at, part in parts:
            shape = list(map(max, shape, [*(index + 1 for index in at), *part.shape]))
        batch, mask = np.full(shape, self.value_of("pad"), self.dtype), np.zeros(shape, bool)
        for at, part in parts:
            place = (*at, *map(slice, part.shape), ...)
            batch[place], mask[place] = part, True
        return batch, mask


def assert_same(found, expected, kind, label):
    found = np.asarray(found)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), label
    if pa.types.is_decimal(kind) and kind.scale:
        np.testing.assert_allclose(found, expected, rtol=1e-15, err_msg=label)
        return
    np.testing.assert_array_equal(found, expected, err_msg=label)
    if expected.dtype.kind == "f":
        assert (np.signbit(found) == np.signbit(expected))[expected == 0].all(), label


def assert_column(batch, name, feature, leaf, values, label):
    rows = [feature.row(value, leaf.depth) for value in values]
    if "ragged" in feature.modifiers:
        plain = [r.tolist() if isinstance(r, np.ndarray) else [s.tolist() for s in r] for r in rows]
        assert repr(batch[name].tolist()) == repr(plain), label
    else:
        expected, mask = feature.padded(rows)
        assert_same(batch[name], expected, leaf.kind, label)
        if marker := feature.modifiers.get("mask"):
            inner = tuple(range(batch[marker].ndim, mask.ndim))
            assert batch[marker].tolist() == mask.any(axis=inner).tolist(), label
    if marker := feature.modifiers.get("present"):
        present = [not feature.is_missing(value, leaf.depth) for value in values]
        assert batch[marker].tolist() == present, label


def assert_reads_as(files, table, features=None, batch_size=37, **options):
    """The files must give the table's rows in order, through the features that inspect suggests.

    Every leaf that has a value must get one, unless features are given. Returns the features.
    """
    stored = leaves(table)
    if features is None:
        how = {name: options[name] for name in ("format", "compression") if name in options}
        features = headrace.inspect(files, records_max=None, **how).features
        keys = {Feature(name, text).key for name, text in features.items()}
        with_values = {
            key
            for key, leaf in stored.items()
            if any(item is not None for row in leaf.rows for item in items_of(row, leaf.depth))
        }
        assert with_values <= keys <= set(stored)
    parsed = {name: Feature(name, text) for name, text in features.items()}
    first = 0
    for batch in headrace.Loader(files, features, batch_size=batch_size, **options):
        end = first + len(next(iter(batch.values())))
        for name, feature in parsed.items():
            leaf = stored[feature.key]
            label = f"{name}:{features[name]} of {leaf.kind}, rows {first} to {end}"
            assert_column(batch, name, feature, leaf, leaf.rows[first:end], label)
        first = end
    assert first == len(table)
    return features
