"""Names and values come back as text: never as a terminal's commands, nor as a new line."""

import json
import re
import subprocess

import pytest
from harness import HEADRACE, TIMEOUT_S, example, headrace, write_damaged, write_shard

# Clear the screen in two ways, ring, and start a line.
NASTY = "a\x1b[2J\x9b2J\x07\x7f\r\nFORGED"
SHOWN = r"a\x1b[2J\xc2\x9b2J\x07\x7f\x0d\x0aFORGED"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]|^FORGED", re.MULTILINE)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / NASTY).mkdir()
    write_shard(tmp_path / NASTY / NASTY, example({NASTY: [NASTY.encode()], "id": [1]}))
    write_damaged(tmp_path / f"{NASTY}.bad", 3)
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "{}",
        "run {}.missing",
        "run {}.bad",
        "run {}.bad --on-error=skip",
        "run {} --{}",
        "run {} --shuffle={}",
        "run {} --sleep-ms={}",
        "run {} --feature={}",
        "run {} --feature=absent:int64",
        "run {} --feature={}:bytes",
        "run {} --feature={}:bytes --print",
        "run {} --resume={}.missing",
        "run {} --save-state={}.missing/state",
        "run {} --index-dir={}.bad --shuffle=full",
        "run --source={},{}=1",
        "inspect {}",
        "inspect {} --json",
        "cat {}",
        "verify {}.bad",
        "convert {} --output={}.new",
        "convert {} --output={}.bad",
        "generate {}.new --records=4",
        "generate {}.new --kind={}",
        "bench {}.missing",
    ],
)
def test_the_command_prints_no_control_character(line, folder):
    words = [word.replace("{}", NASTY) for word in line.split()]
    result = subprocess.run(
        [HEADRACE, *words], cwd=folder, capture_output=True, timeout=TIMEOUT_S, check=False
    )
    output = (result.stdout + result.stderr).decode()
    assert "FORGED" in output
    assert not CONTROL.search(output), output


def test_escapes_spell_the_name(folder):
    assert SHOWN in headrace("verify", folder / f"{NASTY}.bad", status=1).stdout
    assert SHOWN in headrace(NASTY, status=2).stderr
    assert NASTY in json.loads(headrace("cat", folder / NASTY).stdout)


def test_the_page_and_the_json_of_a_benchmark(folder):
    name = NASTY.split("\x7f")[0]
    job = f"[{name}]\ndescription={name}\nfiles=shard\nsteps=1\n"
    (folder / "job.ini").write_text(job)
    write_shard(folder / "shard", b"record")
    result = headrace("bench", "job.ini", "--html=page.html", "--save=out.json", cwd=folder)
    page, report = (folder / "page.html").read_text(), (folder / "out.json").read_text()
    assert not CONTROL.search(result.stdout + result.stderr + page + report)
    assert SHOWN.split(r"\x7f")[0] in page
    assert json.loads(report)["results"][0]["name"] == name


def test_python_errors(folder):
    import headrace as package

    with pytest.raises(package.DamagedError) as caught:
        list(package.Loader(str(folder / f"{NASTY}.bad")))
    assert SHOWN in str(caught.value)
    assert caught.value.shard == str(folder / f"{NASTY}.bad")
