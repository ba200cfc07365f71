"""Print unicode_tables.c, by asking the installed tokenizers about every code point.

    python make_unicode_tables.py > unicode_tables.c

Other tables give other ids for some texts, so change them only together with tokenizers.
"""

import textwrap
from collections.abc import Hashable, Sequence
from typing import TypeVar

import tokenizers  # type: ignore[import-not-found,import-untyped,unused-ignore]

CATEGORIES = (
    "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co Cn"
)
CLASSES = {rf"\p{{{name}}}": f"HR_CATEGORY_{name.upper()}" for name in CATEGORIES.split()}
CLASSES |= {r"\s": "HR_CLASS_SPACE", r"\w": "HR_CLASS_WORD"}
CODE_POINTS = range(0x110000)
SURROGATES = range(0xD800, 0xE000)
BLOCK = 64

Item = TypeVar("Item", bound=Hashable)


def classes_of_each_code_point() -> list[str]:
    everything = "".join(chr(point) for point in CODE_POINTS if point not in SURROGATES)
    names: list[list[str]] = [[] for _ in CODE_POINTS]
    for pattern, name in CLASSES.items():
        keep_members = tokenizers.normalizers.Replace(tokenizers.Regex(f"[^{pattern}]+"), "")
        for member in keep_members.normalize_str(everything):
            names[ord(member)].append(name)
    return [" | ".join(found) or "HR_CATEGORY_CN" for found in names]


def share(items: Sequence[Item]) -> tuple[list[Item], list[int]]:
    """The distinct items, and the index of each item among them."""
    indexes: dict[Item, int] = {}
    found = [indexes.setdefault(item, len(indexes)) for item in items]
    return list(indexes), found


def blocks(items: list[int]) -> list[tuple[int, ...]]:
    return [tuple(items[start : start + BLOCK]) for start in range(0, len(items), BLOCK)]


def numbers(values: Sequence[int]) -> str:
    return textwrap.fill(", ".join(map(str, values)), 93, subsequent_indent="     ")


def table(declaration: str, rows: list[str]) -> str:
    return f"\nconst {declaration} = {{\n" + "".join(f"    {row},\n" for row in rows) + "};"


def main() -> None:
    values, of_point = share(classes_of_each_code_point())
    leaves, of_block = share(blocks(of_point))
    branches, root = share(blocks(of_block))
    spelled = ["".join(chr(ord("0") + index) for index in leaf) for leaf in leaves]
    quoted = ['"' + leaf.replace("\\", "\\\\").replace("?", "\\?") + '"' for leaf in spelled]

    print(f"/* Made by make_unicode_tables.py from tokenizers {tokenizers.__version__}. */")
    print('#include "ops/text/split/unicode.h"\n\n/* clang-format off */')
    print(table("uint32_t hr_unicode_values[]", values))
    print(table("uint8_t hr_unicode_root[]", [numbers(root)]))
    print(
        table(f"uint16_t hr_unicode_branches[][{BLOCK}]", [f"{{{numbers(b)}}}" for b in branches])
    )
    print(table(f"char hr_unicode_leaves[][{BLOCK + 1}]", quoted))


if __name__ == "__main__":
    main()
