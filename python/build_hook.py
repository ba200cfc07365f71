"""Builds the extension and the command for pip, with autotools: the sources are listed once."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.sdist import SdistBuilder

EXTENSION = "headrace/_native.abi3.so"

# Each with its Debian package.
PROGRAMS = {
    "make": "build-essential",
    "autoreconf": "autoconf",
    "automake": "automake",
    "libtoolize": "libtool",
    "pkg-config": "pkg-config",
}


def missing_packages(root: Path) -> list[str]:
    """All of them at once, where configure would stop at the first."""
    missing = [package for program, package in PROGRAMS.items() if not shutil.which(program)]
    if not shutil.which(shlex.split(os.environ.get("CC") or "cc")[0]):
        missing.append("build-essential")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        missing.append(f"python{sysconfig.get_python_version()}-dev")
    required = r"^HR_REQUIRE\(\[(\w+)\], \[(.+?)\], \[(.+?)\]\)"
    for variable, module, package in re.findall(
        required, (root / "configure.ac").read_text(), re.M
    ):
        found = shutil.which("pkg-config") and subprocess.call(["pkg-config", module]) == 0
        if not found and f"{variable}_LIBS" not in os.environ:
            missing.append(package)
    return list(dict.fromkeys(missing))


def build(root: Path, folder: Path) -> None:
    """In a copy, so that the checkout and any build in it stay as they are."""
    for file in SdistBuilder(str(root)).recurse_included_files():
        copy = folder / file.relative_path
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file.path, copy)
    flags = shlex.split(os.environ.get("CONFIGURE_FLAGS", ""))
    jobs = len(os.sched_getaffinity(0))
    for command in (
        ["autoreconf", "--install", "--force"],
        ["./configure", "--disable-dependency-tracking", *flags],
        ["make", f"-j{jobs}", "headrace", "python-package", f"PYTHON={sys.executable}"],
    ):
        if subprocess.call(command, cwd=folder) != 0:
            raise SystemExit(f"Building Headrace failed in `{shlex.join(command)}`; see above.")


class Hook(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if sys.platform != "linux":
            raise SystemExit("Headrace runs only on Linux.")
        if missing := missing_packages(root):
            raise SystemExit(
                "Headrace cannot be built here yet. On Debian or Ubuntu, run:\n"
                f"    apt-get install {' '.join(missing)}\n"
                "Or install a wheel, which needs none of this: scripts/wheel makes one on any "
                "machine that has these."
            )
        self._folder = tempfile.TemporaryDirectory(prefix="headrace-")
        folder = Path(self._folder.name)
        build(root, folder)

        built = folder / "python" / EXTENSION
        if version == "editable":
            (root / "python" / EXTENSION).unlink(missing_ok=True)
            shutil.copy(built, root / "python" / EXTENSION)
        else:
            build_data["force_include"][str(built)] = EXTENSION
        build_data["shared_scripts"][str(folder / "headrace")] = "headrace"
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{re.sub('[-.]', '_', sysconfig.get_platform())}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
