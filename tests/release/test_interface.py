"""What programs are compiled and linked against."""

import re
from pathlib import Path

import pytest
from harness import BUILD, ROOT, call

HEADER = ROOT / "include/headrace.h"
LIBRARY = BUILD / ".libs/libheadrace.so"
SYMBOLS = (Path(__file__).parent / "symbols.txt").read_text().split()
NAMES = [symbol.partition("@")[0] for symbol in SYMBOLS]
STRICT = ["-pedantic-errors", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wundef", "-Werror"]


def test_the_library_exports_the_listed_symbols():
    """A name may be added to the list. One that has been released must never leave it."""
    rows = [
        line.split() for line in call("nm", "-D", "--defined-only", LIBRARY).stdout.splitlines()
    ]
    assert sorted(name for _, kind, name in rows if kind != "A") == SYMBOLS


def test_the_header_declares_them_and_no_others():
    assert sorted(re.findall(r"^HR_API[^(]*?(\w+)\(", HEADER.read_text(), re.M)) == sorted(NAMES)


@pytest.mark.parametrize("standard", ["c99", "c11", "c2x", "c++11", "c++20"])
def test_a_program_that_uses_all_of_the_header_builds_and_runs(standard, tmp_path):
    uses = "".join(f"    kept = (function *){name};\n" for name in NAMES)
    (tmp_path / "program").write_text(
        "#include <headrace.h>\n#include <headrace.h>\n"
        "typedef void function(void);\nstatic function *volatile kept;\n"
        "int main(void)\n{\n    struct hr_record_input input = HR_RECORD_INPUT_DEFAULTS;\n"
        f"{uses}    return !kept || !*hr_version() || input.size == HR_WAIT_FOREVER;\n}}\n"
    )
    compiler, language = ("c++", "c++") if "+" in standard else ("cc", "c")
    flags = [f"-std={standard}", *STRICT, f"-I{HEADER.parent}", f"-Wl,-rpath,{LIBRARY.parent}"]
    call(compiler, *flags, "-x", language, "program", "-x", "none", LIBRARY, cwd=tmp_path)
    call(tmp_path / "a.out")
