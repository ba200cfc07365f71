"""The JSON scanner against Python's json, on seeded documents, whole and damaged."""

import json
import math
import random
import re
import struct
from decimal import Decimal, localcontext

import numpy as np
import pytest

from headrace import Loader

PIECES = [
    *("a", "word ", "x" * 31, "y" * 70, "\n", "\t", '"', "\\", "/", "\b\f\r", "\0", "\x1f", "\x7f"),
    *("é", "\u07ff", "\u0800", "日本語" * 5, "\ud7ff", "\ue000", "\uffff", "😀", "\U0010ffff"),
]
DAMAGE = [
    *(bytes([byte]) for byte in b'"\\{}[],:.-+eE01u \t\0\x1f\x80\xc0\xc2\xe0\xed\xf0\xf4\xf5\xff'),
    *(b"", b"", b"null", b"NaN", b"-Infinity", b"\\ud83d", b"\\udc00", b"\\u00", b"\xed\xa0\x80"),
    *(b"\xe0\x9f\xbf", b"\xf0\x8f\xbf\xbf", b"\xf4\x90\x80\x80", b"\xc1\xbf", b"\x0c"),
]


@pytest.fixture(autouse=True, params=["portable", "avx2"])
def kernel(request, monkeypatch):
    monkeypatch.setenv("HEADRACE_CPU", request.param)


def random_text(rng):
    return "".join(rng.choices(PIECES, k=rng.choice([0, 1, 2, 5, 20])))


def random_value(rng, depth=3):
    size = rng.randrange(4)
    return rng.choice(
        [
            lambda: random_text(rng),
            lambda: rng.choice([None, True, False, math.nan, math.inf, -math.inf]),
            lambda: rng.randint(-(10 ** rng.randrange(22)), 10 ** rng.randrange(22)),
            lambda: rng.uniform(-1, 1) * 10.0 ** rng.randint(-30, 30),
            lambda: [rng.randint(-9, 10 ** rng.randrange(10)) for _ in range(3 * size)],
            lambda: [random_value(rng, depth - 1) for _ in range(size)],
            lambda: {random_text(rng): random_value(rng, depth - 1) for _ in range(size)},
        ][: 7 if depth else 5]
    )()


def spell(rng, value):
    separators = rng.choice([(", ", ": "), (",", ":"), (" ,\t", " :  ")])
    text = json.dumps(value, ensure_ascii=rng.random() < 0.5, separators=separators)
    return (text.replace("/", "\\/") if rng.random() < 0.5 else text).encode()


def read(tmp_path, lines, kind):
    """The field v of each line, or None for a line that is refused."""
    path = tmp_path / "a.txt"
    path.write_bytes(b"".join(line + b"\n" for line in lines))
    found = []
    skipping = {"on_error": "skip", "skip_limit": len(lines)}
    for batch in Loader(path, {"v": kind}, format="lines", batch_size=50, **skipping):
        values = batch["v"].tolist()
        found += [v if ok else None for v, ok in zip(values, batch["__valid__"], strict=True)]
    return found[: len(lines)]


def as_utf8(text):
    return re.sub("[\ud800-\udfff]", "\ufffd", text).encode()


def assert_agrees(line, found):
    try:
        value = json.loads(line.decode())["v"]
    except (ValueError, KeyError, TypeError):
        value = None
    if value is None:
        assert found is None, line
    elif isinstance(value, str):
        assert found == as_utf8(value), line
    else:
        assert repr(json.loads(found)) == repr(value), line


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("changes", [0, 1, 2])
def test_documents(tmp_path, changes):
    rng = random.Random(changes)
    lines = [b'{"v": "the file starts as text"}'] * 20
    for _ in range(4000):
        names = rng.sample(["v", "a", "vv"], 3)
        line = bytearray(spell(rng, {name: random_value(rng) for name in names}))
        for _ in range(changes):
            at = rng.randrange(len(line))
            line[at : at + rng.randrange(2)] = rng.choice(DAMAGE)
        lines.append(bytes(line))
    found = read(tmp_path, lines, "bytes")
    for line, value in zip(lines, found, strict=True):
        assert_agrees(line, value)
    assert 100 < found.count(None) < len(lines) - 100


@pytest.mark.filterwarnings("ignore")
def test_every_start_of_a_document(tmp_path):
    line = r'{"a": [10, 2], "b": [-1.5e+3, true, NaN], "v": "é\n\ud83d\ude00", "c": {}}'.encode()
    starts = [line[:size] for size in range(len(line), 0, -1)]
    assert read(tmp_path, starts, "bytes") == ["é\n😀".encode()] + [None] * (len(line) - 1)


@pytest.mark.parametrize("repeats", [1, 3000])
def test_strings_beyond_the_scratch_buffer(tmp_path, repeats):
    rng = random.Random(1)
    texts = [random_text(rng) * repeats + "\ud83d" * (n % 2) for n in range(30)]
    lines = [json.dumps({"v": text}).encode() for text in texts]
    assert read(tmp_path, lines, "bytes") == [as_utf8(text) for text in texts]
    lines = [json.dumps({"v": [text, "\t", text]}).encode() for text in texts]
    assert read(tmp_path, lines, "bytes[3]") == [[as_utf8(t), b"\t", as_utf8(t)] for t in texts]


@pytest.mark.filterwarnings("ignore")
def test_long_prose_with_a_rare_fault(tmp_path):
    rng = random.Random(4)
    lines = []
    for _ in range(2000):
        pieces = rng.choices([b"a", b"some words ", b"\\n", b'\\"', b"\\\\", "é".encode()], k=150)
        pieces[rng.randrange(150)] = rng.choice([b"\\t", b"\\u00e9", *DAMAGE])
        lines.append(
            b'{"%s": "%s", "v": "%s"}' % (rng.choice([b"a", b"v"]), *[b"".join(pieces)] * 2)
        )
    for line, value in zip(lines, read(tmp_path, lines, "bytes"), strict=True):
        assert_agrees(line, value)


def hard_reals(rng):
    """Doubles as they are printed, and decimals at and beside the points halfway between two."""
    for _ in range(3000):
        number = struct.unpack("d", rng.randbytes(8))[0]
        if rng.random() < 0.7 or not math.isfinite(number):
            number = rng.uniform(-1, 1) * 10.0 ** rng.randint(-12, 30)
        with localcontext(prec=1200):
            half = (Decimal(number) + Decimal(math.nextafter(number, 0))) / 2
            yield from (repr(number), f"{half:e}", f"{half.next_plus():e}", f"{half:.18e}")
        yield f"{rng.randrange(10 ** rng.randint(1, 21))}e{rng.randint(-30, 30)}"
        yield f"{rng.randrange(2**52, 2**53)}.5"
    yield from ["-0", "-0.0", "5e-324", "2e-324", "1e-99999999999999999999", "0e999", "1" * 300]
    yield from [
        "1.7976931348623157e308",
        "NaN",
        "Infinity",
        "-Infinity",
        "0." + "0" * 900 + "1e900",
    ]


def test_reals_are_rounded_as_python_rounds_them(tmp_path):
    texts = list(hard_reals(random.Random(2)))
    expected = np.array([float(text) for text in texts]).tobytes()
    lines = [f'{{"v": {text}}}'.encode() for text in texts]
    assert np.array(read(tmp_path, lines, "float64")).tobytes() == expected
    line = f'{{"v": [{",".join(texts)}]}}'.encode()
    assert np.array(read(tmp_path, [line], "float64[-1]")).tobytes() == expected


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("kind", "low", "end"), [("int64", -(2**63), 2**63), ("uint64", 0, 2**64)])
def test_integers_are_exact(tmp_path, kind, low, end):
    edges = [sign * edge for sign in (1, -1) for edge in (0, 10**8, 2**53, 2**63, 2**64, 10**20)]
    forms = ["{}", "{}.0", "{}.000000000000000000000000", '"{}"', "{}.5", "{}e1", "{}e-1", "{}E+0"]
    texts = [form.format(edge + step) for edge in edges for step in (-1, 0, 1) for form in forms]
    numbers = [Decimal(text.strip('"')) for text in texts]
    expected = [int(n) if n == int(n) and low <= n < end else None for n in numbers]
    assert read(tmp_path, [f'{{"v": {text}}}'.encode() for text in texts], kind) == expected
    lines = [f'{{"v": [7, {text}]}}'.encode() for text in texts]
    assert read(tmp_path, lines, f"{kind}[2]") == [None if n is None else [7, n] for n in expected]


def test_token_ids_of_any_length(tmp_path):
    rng = random.Random(3)
    rows = [
        [rng.randint(-100, 10 ** rng.randint(0, digits)) for _ in range(size)]
        for size in (0, 1, 2, 700, 70_000)
        for digits in (5, 8, 12)
    ]
    assert read(tmp_path, [spell(rng, {"v": row}) for row in rows], "int64[-1],ragged") == rows
