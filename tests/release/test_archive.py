"""What `make dist` packs. `scripts/check dist` builds it, and test_packaging.py makes a wheel."""

import pytest
from harness import BUILD, ROOT, call

ONLY_FOR_GIT = {".ci/run", ".gitattributes", ".gitignore"}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_the_archive_has_every_file_and_nothing_that_was_compiled(tmp_path):
    archive = tmp_path / "archive"
    call("make", "-C", BUILD, "distdir", f"distdir={archive}")
    packed = {str(path.relative_to(archive)) for path in archive.rglob("*")}
    tracked = call("git", "ls-files", cwd=ROOT).stdout.splitlines()
    assert set(tracked) - packed == ONLY_FOR_GIT
    assert not [name for name in packed if name.endswith((".pyc", ".o", ".so"))]
