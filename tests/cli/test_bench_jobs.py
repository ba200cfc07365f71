"""Reading job files: their dialect, layers, sweeps and faults."""

import os
import re

import pytest
from benching import bench, needs_bench
from harness import BUILD, ROOT, headrace, names_in

pytestmark = needs_bench

PLAIN = "[global]\nfiles=a#b;c\ntime_based\nruntime=2\n[read]\nfeature=x:int64[-1],pad=-1\n"
PARSED = "[read]\nfiles=a#b;c\ntime_based=true\nruntime=2\nfeature=x:int64[-1],pad=-1\n"


def parsed(folder, text, *flags, **options):
    return bench(folder, text, "--parse-only", *flags, **options).stdout


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.strip(),
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", " \t\n\n    "),
        PLAIN.replace("\n", " ; why = because\n# [no]\n  ; nor this\n"),
        PLAIN.replace("\n", "\t# why\n"),
        PLAIN.replace("runtime=", "RunTime  =\t").replace("time_based", "time-based"),
        PLAIN.replace("[global]", "[ Global ]").replace("runtime=", "runtime: "),
        PLAIN.replace("a#b;c", "'a#b;c'").replace("=2", '="2"'),
        PLAIN.replace("a#b;c", "${FIRST}#${UNSET:-b};c"),
        "; " + "long " * 20000 + "\n" + PLAIN,
    ],
    ids=lambda text: repr(text[:40]),
)
def test_spellings_mean_the_same(text, tmp_path):
    assert parsed(tmp_path, text, env=os.environ | {"FIRST": "a"}) == PARSED


def test_a_long_line_is_never_cut(tmp_path):
    text = f"[{'n' * 100}]\nfiles={'x' * 5000}\n"
    if "HAVE_DECL_INI_MAX_LINE 1" in (BUILD / "config.h").read_text():
        assert parsed(tmp_path, text) == text
    assert (
        "job.ini:2: the line is longer"
        in bench(tmp_path, "[a]\nfiles=" + "x" * 99999, status=2).stderr
    )


def test_later_layers_replace_earlier_ones(tmp_path):
    text = """[global]
    generate=raw
    feature=a:int64
    feature=b:int64
    sweep=seed=1,2
    [empty]
    [global]
    batch_size=7
    [own]
    files=x
    feature=c:int64
    batch_size=8
    batch_size=9
    """
    assert parsed(tmp_path, text, "--seed", 5) == (
        "[empty]\ngenerate=raw\nfeature=a:int64\nfeature=b:int64\nseed=5\n\n"
        "[own]\nfiles=x\nfeature=c:int64\nbatch_size=9\nseed=5\n"
    )


def test_sweeps_give_every_combination(tmp_path):
    text = '[j]\nfiles=a,b\nsweep=bs=4kb, 1m\nsweep = feature = "x:int64[-1],ragged" , y:bytes\n'
    output = parsed(tmp_path, text)
    assert re.findall(r"^\[(.*)\]$", output, re.MULTILINE) == [
        f"j bs={size} feature={feature}"
        for size in ("4k", "1m")
        for feature in ("x:int64[-1],ragged", "y:bytes")
    ]
    assert output.count("files=a,b\n") == 4
    assert output.count("stonewall\n") == 3


def test_only_a_description_may_be_empty(tmp_path):
    text = "[j]\nfiles=x\ndescription=\n"
    assert parsed(tmp_path, text) == text


def test_fio_names_are_translated(tmp_path):
    text = "[j]\nfilename=x\nioengine=psync\niodepth=4\nblocksize=64k\nrandseed=3\n"
    expected = "[j]\nfiles=x\nio_engine=pread\nio_depth=4\nread_size=64k\nseed=3\n"
    assert parsed(tmp_path, text) == expected


def test_a_wall_outlives_a_job_that_is_left_out(tmp_path):
    text = "[global]\nfiles=x\n[a]\n[b]\nstonewall\n[c]\n[d]\n"
    output = parsed(tmp_path, text, "--section=a", "--section=c", "--section=d")
    assert output == "[a]\nfiles=x\n\n[c]\nstonewall\nfiles=x\n\n[d]\nfiles=x\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bacth_size=4", "did you mean batch_size?"),
        ("run_time=4", "did you mean runtime?"),
        ("zzzz=1", "bench --help"),
        ("batch_size=many", 'batch_size is "many"'),
        ("batch_size", "needs a value"),
        ("direct=", "needs a value"),
        ("batch_size 4", "is not KEY=VALUE"),
        ("shuffle=straem", "did you mean stream?"),
        ("generate=tokns", "did you mean tokens?"),
        ("feature=a:int65", "int65"),
        ("runtime=5 fortnights", "a time such as"),
        ("runtime=1e99", "a time such as"),
        ("numjobs=0", "from 1 to"),
        ("utilization=101", "percentage"),
        ("record_size=1TiB", "up to 512"),
        ("bs=lots", "bs: read_size is"),
        ("threads=1,2,4", "write sweep=threads=1,2,4"),
        ("sweep=threads", "as in sweep=threads=1,2,4"),
        ("sweep=thraeds=1,2", "did you mean threads?"),
        ("sweep=threads=1,x", 'threads is "x"'),
        ("sweep=threads=1,", "needs a value"),
        ("rw=randread", "rw is an fio key that has no meaning here; jobs only read"),
        ("group_reporting", "an fio key that has no meaning here"),
        ("include other.fio", "an fio key that has no meaning here"),
        ("ioengine=libaio", "no meaning here; use io_uring or pread"),
        ("html=x", "give --html on the command line"),
        ("seed=${NOT_SET_ANYWHERE}", "$NOT_SET_ANYWHERE is not set"),
        ("seed=${OPEN", "closing brace"),
        ("[open", "a name in brackets"),
        ("[good]", "already, at job.ini:1"),
        ("time_based", "needs a runtime"),
        ("epochs=0", "never ends"),
        ("accelerators=2", "needs a compute_time"),
        ("record_size=1k", "only for generate=raw or blobs"),
    ],
)
def test_a_fault_is_placed_before_anything_runs(line, message, tmp_path):
    text = f"[good]\r\ngenerate=raw\r\n\r\n[bad]\r\ngenerate=tokens\r\n{line}\r\n"
    result = bench(tmp_path, text, status=2)
    assert result.stderr.startswith("headrace: job.ini:6: ")
    assert message in result.stderr
    assert (result.stdout, names_in(tmp_path)) == ("", ["job.ini"])


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("", "", "has no job"),
        ("files=x\n[a]", "", 'job.ini:1: "files" comes before any section'),
        ("[a]\nthreads=1", "", "job.ini:1: [a]: there is nothing to read"),
        ("[a]\nfiles=x\ngenerate=raw", "", "not both"),
        ("[a]\nfiles=x\nnumjobs=2\nrank=1", "", "job.ini:4: [a]: numjobs"),
        ("[a]\nfiles=x".encode("utf-16"), "", "UTF-16"),
        ("[cold]\nfiles=x", "--section clod", "did you mean cold?"),
        ("[a]\nfiles=x", "--loops none", 'the command line: loops is "none"'),
        ("[a]\nfiles=x", "--tolerance lots", "percentage"),
        ("[a]\nfiles=x", "--html job.ini", "would replace the input"),
    ],
)
def test_bad_usage(text, flags, message, tmp_path):
    assert message in bench(tmp_path, text, *flags.split(), status=2).stderr


GENERATING = sorted(p for p in (ROOT / "perf/jobs").iterdir() if "generate=" in p.read_text())


@pytest.mark.parametrize("path", GENERATING, ids=lambda path: path.name)
def test_the_shipped_jobs_run(path, tmp_path):
    smaller = ["--records=900", "--shards=2", "--runtime=20ms", "--ramp-time=0"]
    if "record_size" in path.read_text():
        smaller += ["--record-size", "100"]
    smaller += ["--ioengine=auto", "--accelerators-limit=1"]
    assert "Records " in headrace("bench", path, *smaller, cwd=tmp_path).stdout
    assert path.name in (ROOT / "perf/build.am").read_text()


def test_every_key_of_the_harness_is_in_the_manual():
    keys = headrace("bench", "--help").stdout.split("Job keys:")[1].split("\nData:")[0]
    names = [name.replace("-", "_") for name in re.findall(r"^  --([\w-]+)", keys, re.MULTILINE)]
    manual = (ROOT / "docs/reference/bench.md").read_text()
    assert "ramp_time" in names
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_a_filename_is_in_the_directory(tmp_path):
    text = "[a]\nfilename=x\nfilename=/y\nfiles=z\ndirectory=/data\n"
    assert "files=/data/x\nfiles=/y\nfiles=z\n" in parsed(tmp_path, text)


@pytest.mark.parametrize("flag", ["--filename=x", "--generate=raw"])
def test_flags_alone_make_a_job(flag):
    assert headrace("bench", flag, "--parse-only").stdout.startswith("[job]\n")


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--rw=read", "--rw is an fio flag that has no meaning here; jobs only read"),
        ("--output-format=json", "--json"),
        ("--index-output=out", "no flag --index-output"),
    ],
)
def test_flags_that_mean_nothing_here(flag, words, tmp_path):
    assert words in bench(tmp_path, PLAIN, flag, status=2).stderr


@pytest.mark.parametrize("flag", ["--save", "--html"])
def test_a_report_replaces_only_a_report(flag, tmp_path):
    text = "[a]\nfiles=rows.txt\n"
    (tmp_path / "rows.txt").write_text("row\n")
    assert "would replace rows.txt" in bench(tmp_path, text, flag, "rows.txt", status=2).stderr
    assert (tmp_path / "rows.txt").read_text() == "row\n"
    for name in ("first", "second"):
        bench(tmp_path, text, flag, "report", "--description", f"the-{name}")
        assert f"the-{name}" in (tmp_path / "report").read_text()
