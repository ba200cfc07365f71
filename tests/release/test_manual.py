"""The shell and C examples in the manual run. Python's are in tests/python/test_examples.py."""

import io
import os
import re
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import BUILD, ROOT, call, example, framed, headrace
from manual import PAGES, blocks, write_byte_tokenizer
from PIL import Image

# Commands that install, build or reach a server have tests of their own.
OURS = re.compile(r"(\w+=\S* )*(srun |mpirun -n \d+ )?(build/)?(headrace|cat) (?!.*://)")

# Absolute paths move into the test's folder, a launcher starts one task, long runs shrink, and
# no speed counts as a regression.
SMALLER = {
    r"(?<=[ =])/(data|shared)\b": r"root/\1",
    r"build/headrace": "headrace",
    r"srun ": "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 ",
    r"mpirun -n \d+ ": "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 ",
    r"(--records) \d+": r"\1 500",
    r"(runtime[ =])\w+": r"\g<1>20ms",
    r"--compare ": "--tolerance 100 --compare ",
}

C_PROGRAM = """
#include <headrace.h>
#include <stdio.h>
%s
int main(void)
{
    struct hr_options *options = NULL;
    struct hr_pipeline *pipeline = NULL;
    struct hr_batch *batch;
    struct hr_error error;
    enum hr_status status;
    %s
    if (status != HR_OK || hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error) != HR_OK)
        return fputs(error.message, stderr), 1;
    printf("%%s", hr_batch_info(batch)->columns[0].name);
    hr_batch_release(batch);
    hr_pipeline_close(pipeline);
    hr_options_destroy(options);
}
"""

WITH_DECODER = """
    (void)(
        (status = hr_options_create(&options, &error)) ||
        (status = hr_options_set(options, "files", "data", &error)) ||
        (status = hr_options_set(options, "feature", "bytes:uint8[-1]", &error)) ||
        (status = hr_options_set_decoder(options, decode, NULL, &error)) ||
        (status = hr_pipeline_open(options, &pipeline, &error)));
"""
WITH_MAP = WITH_DECODER.replace("bytes:uint8", "ids:int64").replace(
    "set_decoder(options, decode,", "set_map(options, keep_long,"
)


def shrink(text):
    for pattern, replacement in SMALLER.items():
        text = re.sub(pattern, replacement, text)
    return text


def scripts():
    # The tutorial's steps build on each other, so it has a test of its own.
    for page in (page for page in PAGES if page.stem != "tutorial"):
        for number, block in enumerate(blocks(page.stem, "sh")):
            lines = [line for line in block.replace("\\\n", "").splitlines() if OURS.match(line)]
            if lines:
                yield pytest.param(shrink("\n".join(lines)), id=f"{page.stem}-{number}")


def write_samples(path, picture):
    with tarfile.open(path, "w") as archive:
        for name, content in {"a.jpg": picture, "a.cls": b"1"}.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Everything that the examples take for granted."""
    folder = tmp_path_factory.mktemp("manual")
    picture = io.BytesIO()
    Image.new("RGB", (40, 30)).save(picture, "JPEG")
    features = {
        "id": [1],
        "label": [0],
        "input_ids": [5] * 9,
        "image/encoded": [picture.getvalue()],
    }
    for name in ("data", "web", "books", "root/data/train"):
        headrace("generate", folder / name, "--records", 300, "--shards", 2)
    for place in (folder, folder / "root/data"):
        (place / "train-0.tfrecord").write_bytes(framed(example(features)) * 2048)
    (folder / "root/shared/tmp").mkdir(parents=True)
    (folder / "part-0.bin").write_bytes(bytes(10000))
    (folder / "job.ini").write_text(shrink(blocks("bench", "ini")[0]))
    (folder / "tables").mkdir()
    pq.write_table(pa.table({"id": [1, 2]}), folder / "tables/part-0.parquet")
    for name in ("text", "gpt2"):
        (folder / name).mkdir()
    pq.write_table(pa.table({"text": ["Some text"]}), folder / "text/part-0.parquet")
    write_byte_tokenizer(folder / "gpt2/tokenizer.json")
    (folder / "tars").mkdir()
    for number in range(128):
        write_samples(folder / f"tars/train-{number:03}.tar", picture.getvalue())
    return folder


@pytest.mark.parametrize("script", list(scripts()))
def test_a_shell_example_runs(script, files, tmp_path):
    made = re.findall(r"headrace generate (\S+)", script)
    for path in (files / "tars" if ".tar" in script else files).iterdir():
        if path.name not in made:
            (tmp_path / path.name).symlink_to(path)
    variables = {"PATH": f"{BUILD}:{os.environ['PATH']}", "DATA": "root/data"}
    if "$RANK" in script:
        variables |= {"RANK": "0", "WORLD_SIZE": "1"}
    if "--merge" in script:
        script = f"headrace bench job.ini --section cold --save rank-0.json\n{script}"
    call("bash", "-eux", "-o", "pipefail", "-c", script, cwd=tmp_path, env=os.environ | variables)


def test_no_command_is_hidden_in_an_unmarked_block():
    for page in PAGES:
        for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M):
            assert language or not OURS.match(block), f"mark it as sh in {page.name}: {block}"


@pytest.mark.parametrize(
    "code", [block for page in PAGES for block in blocks(page.stem, "c")], ids=len
)
def test_a_c_example_runs(code, files, tmp_path):
    """It is a whole program, a map, a decoder, or statements that open a pipeline."""
    if "hr_record_info" in code:
        code, column = C_PROGRAM % (code, WITH_MAP), "ids"
    elif code.startswith("static"):
        code, column = C_PROGRAM % (code, WITH_DECODER), "bytes"
    elif "int main" not in code:
        code, column = C_PROGRAM % ("", code), "record"
    else:
        column = ""
    source, libraries = tmp_path / "example.c", BUILD / ".libs"
    source.write_text(code)
    flags = [f"-I{ROOT}/include", f"-L{libraries}", "-lheadrace", f"-Wl,-rpath,{libraries}"]
    call("cc", "-std=c11", "-Wall", "-Werror", source, *flags, "-o", tmp_path / "example")
    assert column in call(tmp_path / "example", cwd=files).stdout
