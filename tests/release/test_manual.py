"""The manual's shell and C examples run, and give the right results.

A shell example is held to the `text` block that follows it, or else each of its commands is held to
its entry in RESULTS. Python's examples are in tests/python/test_examples.py.
"""

import io
import re
import shlex
import tarfile
import textwrap

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from google_storage import google_server
from harness import BUILD, ROOT, call, example, framed, headrace
from hub import hub_server
from manual import PAGES, blocks, write_byte_tokenizer
from PIL import Image
from servers import private_environment

# Commands that install or build have tests of their own.
OURS = re.compile(r"(\w+=\S* )*(srun |mpirun -n \d+ )?(build/)?(headrace|cat) ")

# Absolute paths move into the test's folder, servers are imitations, a launcher starts one task,
# long runs shrink, timed jobs make one pass, and no speed counts as a regression.
SMALLER = {
    r"(?<=[ =])/(data|shared|scratch)\b": r"root/\1",
    r"'https://host": "$STORAGE_EMULATOR_HOST'",
    r"https://storage\.example\.com": "$STORAGE_EMULATOR_HOST",
    r"build/headrace": "headrace",
    r"srun ": "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 ",
    r"mpirun -n \d+ ": "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 ",
    r"(--records) \d{5,}": r"\1 300",
    r"time_based\n": "",
    r"--compare ": "--tolerance 100 --compare ",
}

BUDGET = "headrace run data --feature input_ids:int32[-1] --token-budget 8192"
COLD_JOBS = [
    text for depth in (1, 8, 64) for text in (f"[cold iodepth={depth}]", "2,048 in 8 batches")
]

# For each command, without its quotes: parts of the lines that it prints, in order. Each file that
# it makes adds a line "made PATH". "..." stands for any text within a line.
RESULTS = {
    # Local runs. The folder data has 300 records with 72,139 ids.
    "headrace run data --feature id:int64 --feature input_ids:int64[-1] --batch-size 256"
    " --shuffle stream --seed 1": [
        "300 records in 2 batches",
        "72,139 tokens",
        "Shuffle ... stream",
    ],
    "headrace run data --feature input_ids:int64[-1] --shuffle auto --steps 1000": [
        "300 records in 10 batches",
        "building batches ...%",
        "The run was bound by",
    ],
    "headrace run data --shuffle auto --on-error replace": ["300 records in 10", "__valid__: bool"],
    "headrace run data --feature input_ids:int32[-1] --where label != 0 --subset 0:0.99": [
        "267 records in 9 batches",
        "Filtered ... 33 records",
    ],
    "srun headrace run /data/train --rank auto --shuffle auto --batch-size 32 --remainder drop": [
        "288 records in 9 batches",
        "Dropped ... 12 records",
    ],
    "headrace run train-*.tfrecord --feature"
    " pixels:uint8[224,224,3],from=image/encoded,image,random_crop,flip": [
        "2,048 records in 64 batches",
        "pixels: uint8[-1, 224, 224, 3]",
    ],
    "headrace run train-{000..127}.tar --feature jpg:bytes --feature cls:int64": [
        "128 records in 4 batches",
        "from 128 shards",
    ],
    "headrace run part-*.bin --token-type uint16 --sequence-length 2048 --overlap"
    " --feature ids:int64[2049],from=tokens": ["2 records in 1 batch", "ids: int64[-1, 2049]"],
    "headrace run data --feature __shard__:bytes --feature __record__:int64 --shuffle auto"
    " --steps 1 --print": ['{"__shard__":["ZGF0YS9wYXJ0...],"__record__":[...]}'],
    BUDGET: ["300 records in 11 batches", "72,139 tokens"],
    # Resuming: each second run gives only what the first left.
    "headrace run data --shuffle auto --batch-size 32 --steps 5 --save-state state": [
        "160 records in 5 batches",
        "made state",
    ],
    "headrace run data --shuffle auto --batch-size 64 --resume state"
    " --allow-changes global_batch_size": ["140 records in 3 batches"],
    f"{BUDGET} --rank auto --epochs 0 --steps 1000 --save-state state.$RANK": [
        "records in 1,000 batches",
        "made state.0",
    ],
    "cat state.* > all-states": ["made all-states"],
    f"{BUDGET} --rank auto --epochs 0 --steps 2000 --resume all-states": ["in 1,000 batches"],
    # Looking at data
    "headrace inspect train-*.tfrecord": [
        "Records ... 2,048",
        "input_ids ... int64 ... 9 values",
        "headrace run 'train-*.tfrecord'",
    ],
    "headrace cat train-0.tfrecord --limit 42 | tail -n 1": ['{"id":[41],"image/encoded":["/9j/'],
    "headrace verify data --images": ["OK: 300 records in 2 shards"],
    "headrace index data": ["Indexed 300 records"],
    "headrace index data --index-output data": [
        "made data/part-00000-of-00002.tfrecord.hridx",
        "made data/part-00001-of-00002.tfrecord.hridx",
    ],
    "srun headrace index /data/train --rank auto": ["Indexed this rank's share: 137.0 KiB"],
    "srun headrace index /data/train --rank auto --index-dir /shared/index": [
        "Indexed this rank's share: 137.0 KiB",
        "made root/shared/index/",
    ],
    # Writing data
    "headrace generate data --kind tokens --records 100000 --shards 8 --seed 1": [
        "wrote 300 records to 8 shards",
        "made data/part-00007-of-00008.tfrecord",
    ],
    "headrace convert data --output seekable --compression zstd": [
        "wrote 300 records to ... shards in seekable",
        "made seekable/part-00001-of-....tfrecord.zst",
    ],
    "headrace convert data --output packed --compression zstd:9 --shards 16": [
        "wrote 300 records to 16 shards",
        "made packed/part-00015-of-00016.tfrecord.zst",
    ],
    "headrace convert tables --output lines --output-format jsonl --compression zstd": [
        "wrote 2 records to 1 shard",
        "made lines/part-00000-of-00001.jsonl.zst",
    ],
    "headrace convert text --output tokens --output-format megatron --tokenizer gpt2"
    " --end-of-document 50256": ["hold 10 tokens", "made tokens/....bin", "made tokens/....idx"],
    "headrace run tokens --feature ids:int32[-1],from=tokens --pack split --pack-length 2048": [
        "ids: int32[-1, 2048]",
        "1 record, 10 tokens",
    ],
    # Servers
    "headrace run s3://bucket/train-*.tfrecord --feature ids:int64[-1] --shuffle auto": [
        "100 records in 4 batches",
        "300 tokens",
    ],
    "headrace run s3://bucket/train-*.tfrecord --shuffle auto --epochs 3 --cache-dir /scratch"
    " --cache-limit 500GiB": ["300 records in 12 batches", "made root/scratch/headrace-cache-"],
    "headrace run gs://bucket/train-*.parquet --feature text:bytes": ["1 record in 1 batch"],
    "headrace inspect https://host/data/train-{000..127}.tar": ["Shards ... 128", "jpg ... images"],
    "AWS_ENDPOINT_URL=https://storage.example.com headrace verify s3://bucket/data": [
        "OK: 100 records in 1 shard"
    ],
    "headrace inspect hf://datasets/OWNER/NAME": ["Format ... parquet", "text ... bytes"],
    "headrace run hf://datasets/OWNER/NAME/data/train-*.parquet --feature text:bytes"
    " --shuffle auto": ["1 record in 1 batch"],
    # Benchmarks
    "DATA=/data headrace bench job.ini --html report.html --save today.json": [
        *COLD_JOBS,
        "[eight-ranks]",
        "2,048 in 8 batches",
        "made report.html",
        "made today.json",
    ],
    "headrace bench job.ini --section cold --runtime 30 --compare today.json": [
        *COLD_JOBS,
        "cold iodepth=64: ...% from ... records/s",
    ],
    "mpirun -n 16 headrace bench job.ini --meet /shared/tmp --html report.html": [
        *COLD_JOBS,
        "made report.html",
    ],
    "headrace bench --merge rank-*.json --html report.html": [*COLD_JOBS, "made report.html"],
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
    const struct hr_column *column = &hr_batch_info(batch)->columns[0];
    printf("%%s", column->name);
    for (uint32_t i = 0; i < column->values.rank; i++)
        printf(" %%ld", (long)column->values.shape[i]);
    hr_batch_release(batch);
    hr_pipeline_close(pipeline);
    hr_options_destroy(options);
}
"""

WITH_DECODER = """
    (void)(
        (status = hr_options_create(&options, &error)) ||
        (status = hr_options_set(options, "files", "short.tfrecord", &error)) ||
        (status = hr_options_set(options, "feature", "bytes:uint8[-1]", &error)) ||
        (status = hr_options_set_decoder(options, decode, NULL, &error)) ||
        (status = hr_pipeline_open(options, &pipeline, &error)));
"""
WITH_MAP = WITH_DECODER.replace("bytes:uint8", "ids:int64").replace(
    "set_decoder(options, decode,", "set_map(options, keep_long,"
)
SHORT_RECORDS = [example({"input_ids": [5] * length}) for length in (1, 4, 1, 2, 3)]

WITH_QUEUE = """
#include <headrace.h>
#include <stdio.h>
int main(void)
{
    struct hr_shape shape = {1, &(int64_t){-1}};
    struct hr_queue_attributes vectors = {
        sizeof vectors, &(enum hr_type){HR_INT32}, 1, &shape, 1, .capacity = 8};
    struct hr_queue *queue;
    struct hr_error error;
    enum hr_status status = hr_queue_acquire(&vectors, &queue, &error);
    if (status != HR_OK)
        return fputs(error.message, stderr), 1;
    %s
    if (status != HR_OK)
        return fputs(error.message, stderr), 1;
    for (int64_t i = 0; i < padded->shape[0] * padded->shape[1]; i++)
        printf("%%d", ((int32_t *)padded->data)[i]);
    hr_tensor_free(padded);
    hr_queue_release(queue);
}
"""

# By a name that the example uses: the program around it, and what that prints.
C_RESULTS = {
    "main(": ("%s", "300 rows\n"),
    "hr_record_input_open(": (C_PROGRAM.replace("%s", "", 1), "record 128"),
    "decode(": (C_PROGRAM.replace("    %s", WITH_DECODER), f"bytes 5 {len(SHORT_RECORDS[1])}"),
    "keep_long(": (C_PROGRAM.replace("    %s", WITH_MAP), "ids 3 4"),
    "hr_queue_dequeue_many(": (WITH_QUEUE, "700789"),
}


def shrink(text):
    for pattern, replacement in SMALLER.items():
        text = re.sub(pattern, replacement, text)
    return text


def key_of(command):
    """Its words, whatever its quotes, line breaks and comment."""
    return " ".join(shlex.split(command, comments=True))


def shell_examples():
    """The commands of each, and the output that the page shows for them, if any."""
    # The tutorial's steps build on each other, so it has a test of its own.
    for page in (page for page in PAGES if page.stem != "tutorial"):
        pattern = r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
        for number, (block, shown) in enumerate(re.findall(pattern, page.read_text(), re.S | re.M)):
            lines = [line for line in block.replace("\\\n", "").splitlines() if OURS.match(line)]
            if lines:
                yield pytest.param(lines, shown, id=f"{page.stem}-{number}")


def check_lines(printed, expected):
    """Each expected text is part of a printed line, and they come in order."""
    assert expected
    lines = iter(printed.splitlines())
    for text in expected:
        pattern = ".*".join(map(re.escape, text.strip().split("...")))
        # "20 records" is no part of "320 records".
        start = r"(?<![\d,])" if re.match(r"\s*[1-9]", text) else ""
        assert any(re.search(start + pattern, line) for line in lines), f"no {text!r}:\n{printed}"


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
    features = {"label": [0], "input_ids": [5] * 9, "image/encoded": [picture.getvalue()]}
    for name in ("data", "web", "books", "root/data/train"):
        headrace("generate", folder / name, "--records", 300, "--shards", 2)
    # Only the record that an example picks out has its own id, since framing in Python is slow.
    usual, picked = (framed(example({"id": [number]} | features)) for number in (1, 41))
    for place in (folder, folder / "root/data"):
        (place / "train-0.tfrecord").write_bytes(usual * 41 + picked + usual * 2006)
    (folder / "short.tfrecord").write_bytes(framed(*SHORT_RECORDS))
    (folder / "root/shared/tmp").mkdir(parents=True)
    (folder / "part-0.bin").write_bytes(bytes(10000))
    (folder / "job.ini").write_text(shrink(blocks("bench", "ini")[0]))
    (folder / "tables").mkdir()
    pq.write_table(pa.table({"id": [1, 2]}), folder / "tables/part-0.parquet")
    for name in ("text", "gpt2"):
        (folder / name).mkdir()
    pq.write_table(pa.table({"text": ["Some text"]}), folder / "text/part-0.parquet")
    write_byte_tokenizer(folder / "gpt2/tokenizer.json")
    for number in range(128):
        write_samples(folder / f"train-{number:03}.tar", picture.getvalue())
    return folder


@pytest.fixture(scope="module")
def servers(files):
    """The variables that lead to imitations. That of Google's storage also does for S3 and HTTP."""
    table = (files / "text/part-0.parquet").read_bytes()
    records = framed(example({"ids": [1, 2, 3]})) * 100
    with google_server() as storage, hub_server() as hub:
        storage.put("bucket/train-0.parquet", table)
        storage.put("bucket/train-0.tfrecord", records)
        storage.put("bucket/data/part-0.tfrecord", records)
        for path in files.glob("*.tar"):
            storage.put(f"data/{path.name}", path.read_bytes())
        hub.create("OWNER/NAME").commit({"data/train-0.parquet": table})
        yield storage.variables | hub.variables | {"AWS_ENDPOINT_URL": storage.url}


def link_inputs(files, folder, script):
    """Folders are made anew, so that no example sees what another wrote."""
    made = re.findall(r"headrace generate (\S+)", script)
    for path in sorted(files.rglob("*")):
        name = path.relative_to(files)
        # Other examples read "train-*", which must not match the tar shards.
        if name.parts[0] in made or (name.suffix == ".tar" and ".tar" not in script):
            continue
        if path.is_dir():
            (folder / name).mkdir()
        else:
            (folder / name).symlink_to(path)


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("commands", "shown"), list(shell_examples()))
def test_a_shell_example_gives_its_result(commands, shown, files, servers, tmp_path):
    script = "\n".join(commands)
    assert not re.search("https?://", shrink(script)), "map the server to an imitation in SMALLER"
    (folder := tmp_path / "work").mkdir()
    link_inputs(files, folder, script)
    variables = private_environment(tmp_path) | servers | {"DATA": "root/data"}
    variables["PATH"] = f"{BUILD}:{variables['PATH']}"
    if "$RANK" in script:
        variables |= {"RANK": "0", "WORLD_SIZE": "1"}

    def run(command):
        before = files_in(folder)
        result = call("bash", "-euo", "pipefail", "-c", shrink(command), cwd=folder, env=variables)
        made = "".join(f"made {path}\n" for path in sorted(files_in(folder) - before))
        return result.stdout + result.stderr + made

    if "--merge" in script:
        run("headrace bench job.ini --section cold --save rank-0.json")
    if shown:
        check_lines("".join(map(run, commands)), shown.splitlines())
        return
    for command in commands:
        printed = run(command)
        assert key_of(command) in RESULTS, f"show its output, or add it to RESULTS:\n{printed}"
        check_lines(printed, RESULTS[key_of(command)])


def test_every_expected_result_has_its_command_in_the_manual():
    commands = {key_of(command) for each in shell_examples() for command in each.values[0]}
    assert RESULTS.keys() - commands == set()


def test_no_command_is_hidden_in_an_unmarked_block():
    for page in PAGES:
        for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M):
            assert language or not OURS.match(block), f"mark it as sh in {page.name}: {block}"


@pytest.mark.parametrize(
    "code", [block for page in PAGES for block in blocks(page.stem, "c")], ids=len
)
def test_a_c_example_gives_its_result(code, files, tmp_path):
    known = [result for name, result in C_RESULTS.items() if name in code]
    assert len(known) == 1, "add the example to C_RESULTS"
    [(program, expected)] = known
    link_inputs(files, tmp_path, code)
    source, libraries = tmp_path / "example.c", BUILD / ".libs"
    source.write_text(program % textwrap.indent(code, "    ").lstrip())
    flags = [f"-I{ROOT}/include", f"-L{libraries}", "-lheadrace", f"-Wl,-rpath,{libraries}"]
    call("cc", "-std=c11", "-Wall", "-Werror", source, *flags, "-o", tmp_path / "example")
    assert call(tmp_path / "example", cwd=tmp_path).stdout == expected
