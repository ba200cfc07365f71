"""What `make install` gives a user."""

import os
import shlex

import pytest
from harness import BUILD, ROOT, call
from manual import blocks

STRICT = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    call("make", "-C", BUILD, "install", f"prefix={folder}")
    # The file names the prefix that configure was given, not the one installed to.
    call("sed", "-i", f"s|^prefix=.*|prefix={folder}|", folder / "lib/pkgconfig/headrace.pc")
    return folder


def finding(prefix):
    places = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "LD_LIBRARY_PATH": prefix / "lib"}
    return os.environ | {name: str(path) for name, path in places.items()}


def pkg_config(prefix, *flags):
    return shlex.split(call("pkg-config", *flags, "headrace", env=finding(prefix)).stdout)


def needed_libraries(path):
    lines = call("readelf", "--dynamic", path).stdout.splitlines()
    return " ".join(line for line in lines if "(NEEDED)" in line)


@pytest.mark.parametrize("tool", ["cc", "cmake"])
def test_the_manuals_ways_to_link_work(tool, prefix, tokens, tmp_path):
    if tool == "cmake":
        (tmp_path / "tokens.c").symlink_to(ROOT / "examples/tokens.c")
        (tmp_path / "CMakeLists.txt").write_text(*blocks("install", "cmake"))
        script = "cmake . && make"
    else:
        (tmp_path / "examples").symlink_to(ROOT / "examples")
        [script] = [block for block in blocks("install", "sh") if block.startswith("cc ")]
        script = script.replace("cc ", f"cc {shlex.join(STRICT)} ")
    call("bash", "-ec", script, cwd=tmp_path, env=finding(prefix))
    for program in tmp_path / "shared", tmp_path / "static":
        assert ("libheadrace" in needed_libraries(program)) == (program.name == "shared")
        assert call(program, tokens, env=finding(prefix)).stdout.startswith("2816 records")
    assert "absent" in call(tmp_path / "static", tmp_path / "absent", status=1).stderr


def test_the_stages_example_builds_and_runs(prefix, tmp_path):
    flags = [*pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{prefix}/lib"]
    program = tmp_path / "stages"
    call("cc", *STRICT, ROOT / "examples/stages.c", *flags, "-o", program)
    assert call(program, tmp_path / "readings").stdout.splitlines() == [
        "step 0: 3 rows of up to 4 samples, peaks 9 7 300",
        "step 1: 1 rows of up to 2 samples, peaks 6",
        "step 0: 4 rows of up to 2 samples, peaks 9 300 4 6",
    ]


def test_the_queue_example_builds_and_runs(prefix, tmp_path):
    flags = [*pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{prefix}/lib", "-pthread"]
    program = tmp_path / "queue"
    call("cc", "-std=c11", "-Wall", "-Werror", ROOT / "examples/queue.c", *flags, "-o", program)
    assert call(program).stdout == "1 0 | 1 2\n1 2 3 0 | 1 2 3 4\n1 2 3 4 5\n"


def test_the_command_and_its_man_page_are_installed(prefix, tokens):
    assert call(prefix / "bin/headrace", "verify", tokens).stdout.startswith("OK")
    assert (prefix / "share/man/man1/headrace.1").is_file()


def test_jemalloc_serves_the_command_and_stays_out_of_the_library(prefix):
    if "#define HAVE_JEMALLOC 1" not in (BUILD / "config.h").read_text():
        pytest.skip("configured without jemalloc")
    environment = os.environ | {"MALLOC_CONF": "stats_print:true"}
    assert "jemalloc" in call(prefix / "bin/headrace", "--version", env=environment).stderr
    assert "jemalloc" not in needed_libraries(prefix / "lib/libheadrace.so")
