"""The ways to install, each into a clean virtual environment outside the checkout."""

import os
import sys
import zipfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT, call
from readme import check_the_readmes_example

pytestmark = pytest.mark.packaging

BUILD_TIMEOUT_S = 900

# Read before the tests get a cache of their own: scripts/wheel keeps its tools here.
USERS_CACHE = os.environ.get("XDG_CACHE_HOME", "")

USE = """
import headrace, sys
assert headrace.__file__.startswith(sys.prefix)
print(sum(len(batch["id"]) for batch in headrace.Loader("data", headrace.inspect("data").features)))
"""


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.delenv("CONFIGURE_FLAGS", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", USERS_CACHE)
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    # How well it is optimised is not the question, and this halves the time.
    monkeypatch.setenv("CFLAGS", "-O0")


def install(folder, requirement, **options):
    call(sys.executable, "-m", "venv", folder / "venv")
    pip = [folder / "venv/bin/pip", "install", "--no-compile"]
    return call(*pip, requirement, timeout=BUILD_TIMEOUT_S, **options)


def check_use(folder):
    call(folder / "venv/bin/headrace", "generate", "data", "--records", 50, cwd=folder)
    assert call(folder / "venv/bin/python", "-c", USE, cwd=folder).stdout == "50\n"
    check_the_readmes_example(folder / "venv/bin/python", folder)


def test_the_archive_makes_a_small_wheel_that_carries_its_libraries(tmp_path):
    # The script builds with pip from the root of the release archive, as `pip install .` does.
    call("make", "-C", BUILD, "distdir", f"distdir={tmp_path}/archive")
    wheel = Path(
        call(tmp_path / "archive/scripts/wheel", tmp_path, timeout=BUILD_TIMEOUT_S).stdout.strip()
    )
    assert "-cp311-abi3-manylinux" in wheel.name
    assert wheel.stat().st_size < 10**7
    names = zipfile.ZipFile(wheel).namelist()
    assert "headrace/py.typed" in names
    assert not [name for name in names if "curl" in name]
    install(tmp_path, wheel)
    check_use(tmp_path)

    (extension,) = tmp_path.glob("venv/lib/*/site-packages/headrace/*.so")
    lines = call("ldd", extension).stdout.splitlines()
    outside = {line.split()[0] for line in lines if "=>" in line and "headrace.libs" not in line}
    # manylinux promises these, so auditwheel leaves them out.
    promised = {"libc", "libm", "libpthread", "libdl", "libz", "libexpat", "libstdc++", "libgcc_s"}
    assert {name.partition(".")[0] for name in outside} <= promised


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_pip_installs_from_git(tmp_path):
    install(tmp_path, f"git+file://{ROOT}")
    check_use(tmp_path)


def test_missing_libraries_are_all_named(tmp_path):
    bare = os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    result = install(tmp_path, ".", cwd=ROOT, env=bare, status=1)
    assert "apt-get install liburing-dev zlib1g-dev libzstd-dev" in result.stderr
