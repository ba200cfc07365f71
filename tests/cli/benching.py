"""Runs `headrace bench` on job files that tests write."""

import json

import pytest
from harness import BUILD, headrace, refuse_constant

needs_bench = pytest.mark.skipif(
    "#define HAVE_INIH 1" not in (BUILD / "config.h").read_text(), reason="configured without inih"
)


def job_file(folder, text):
    path = folder / "job.ini"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def bench(folder, text, *flags, **options):
    return headrace("bench", job_file(folder, text).name, *flags, cwd=folder, **options)


def report_of(process):
    return json.loads(process.stdout, parse_constant=refuse_constant)


def results(folder, text, *flags, **options):
    return report_of(bench(folder, text, "--json", *flags, **options))["results"]
