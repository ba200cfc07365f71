import os
import re

import pytest
from harness import BUILD, ROOT, call, headrace, summary, write_shard

COMMANDS = ["run", "inspect", "cat", "verify", "generate", "convert", "bench"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    assert f"\n  {command} " in headrace("--help").stdout
    text = headrace(command, "--help").stdout
    assert text.startswith(f"Usage: headrace {command} ")
    assert text == headrace("help", command).stdout == headrace(command, "--wrong", "-h").stdout


def test_run_offers_every_option():
    names = re.findall(
        r"^\| `(\w+)`", (ROOT / "docs/reference/options.md").read_text(), re.MULTILINE
    )
    flags = re.findall(r"^  --([\w-]+)", headrace("run", "--help").stdout, re.MULTILINE)
    assert "batch_size" in names
    assert {name.replace("_", "-") for name in names} - set(flags) == {"index-output"}
    assert len(flags) == len(set(flags))


def test_version():
    assert re.fullmatch(r"headrace \d+\.\d+\.\d+\n", headrace("--version").stdout)


@pytest.mark.parametrize(
    ("kind", "page"), [("options", "reference/options.md"), ("man", "headrace.1")]
)
def test_generated_pages_are_current(kind, page):
    committed = (ROOT / "docs" / page).read_text()
    assert committed == call(BUILD / "cli/manual", kind).stdout, "run: make -C build update-docs"


def test_man_page_renders_without_warnings():
    result = call("groff", "-man", "-ww", "-Tutf8", "-P-cbou", ROOT / "docs/headrace.1")
    assert result.stderr == ""
    assert "--shuffle-buffer" in result.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "a command is needed"),
        ("inpsect x", "did you mean 'inspect'"),
        ("rnu x", "did you mean 'run'"),
        ("dance x", "see 'headrace --help'"),
        ("run", "needs FILES"),
        ("run x --bacth-size 4", "did you mean --batch-size"),
        ("run x --batch=4", "did you mean --batch-size"),
        ("run x --features a:int64", "did you mean --feature"),
        ("run x -json", "did you mean --json"),
        ("run x --zzzz", "see 'headrace run --help'"),
        ("run x --batch-size", "needs a value"),
        ("run x --feature --json", "needs a value"),
        ("run x --batch-size 0", "batch_size"),
        ("run x --batch-size many", "many"),
        ("run x --feature a:int65", "int65"),
        ("run x --direct=perhaps", "perhaps"),
        ("run x --direct false", "as in --direct=false"),
        ("run x --json=perhaps", "true or false"),
        ("run x --json --print", "choose one"),
        ("cat x --limit -1", "whole number"),
        ("cat x --limit 99999999999999999999", "whole number"),
        ("cat x --shuffle stream", "has no flag --shuffle"),
        ("generate x y", "one folder"),
        ("generate x --kind pictures", "pictures"),
        ("generate x --shards 0", "from 1 to"),
        ("generate x --compression brotli", "brotli"),
        ("convert x", "needs --output"),
    ],
)
def test_bad_usage(line, message, tmp_path):
    result = headrace(*line.split(), status=2, cwd=tmp_path)
    assert message in result.stderr
    assert result.stdout == ""
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("flags", "records"),
    [
        ("--batch-size 256", 3000),
        ("--batch-size=256 --drop-remainder", 2816),
        ("--batch_size=256 --drop-remainder=true", 2816),
        ("--batch-size 256 --drop-remainder --drop-remainder=false --direct=false", 3000),
    ],
)
def test_flag_spellings_before_operands(flags, records, tokens):
    assert summary(*flags.split(), tokens)["records"] == records


def test_two_dashes_end_the_flags(tmp_path):
    write_shard(tmp_path / "--help", b"abc")
    assert headrace("cat", "--raw", "--", "--help", cwd=tmp_path).stdout == "YWJj\n"


@pytest.mark.parametrize("command", ["run", "run --print", "cat", "inspect", "verify", "help run"])
def test_a_full_disk_is_an_error(command, tokens):
    with open("/dev/full", "w") as full:
        result = headrace(*command.split(), tokens, stdout=full, status=1)
    assert "standard output: No space left" in result.stderr


@pytest.mark.parametrize("command", ["run --print --epochs 0", "cat"])
def test_a_closed_pipe_ends_quietly(command, tokens):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "w") as pipe:
        assert headrace(*command.split(), tokens, stdout=pipe).stderr == ""
