"""The tutorial can be pasted, and prints what it says."""

import os
import re
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, call
from manual import text_of

pytestmark = pytest.mark.frameworks

ON_LOOPBACK = "torchrun --local-addr 127.0.0.1 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 "
DECIMAL = r"\d+\.\d+"


def test_each_step_prints_what_follows_it(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}:{BUILD}:{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "GLOO_SOCKET_IFNAME": "lo"}
    # The installation shows no output, and has tests of its own.
    steps = re.findall(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```", text_of("tutorial"))
    assert len(steps) == 4
    for script, shown in steps:
        script = script.replace("torchrun ", ON_LOOPBACK)
        result = call("bash", "-ec", script, cwd=tmp_path, env=variables)
        assert "UserWarning" not in result.stderr
        printed = result.stdout
        lines = re.sub(DECIMAL, "X", printed).splitlines()
        assert set(re.sub(DECIMAL, "X", shown).splitlines()) <= set(lines), printed
        losses = [list(map(float, re.findall(f"loss ({DECIMAL})", t))) for t in (printed, shown)]
        assert losses[0] == pytest.approx(losses[1], abs=0.002)
