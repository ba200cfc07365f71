"""Runs the command with a home of its own, so that it sees no real keys and no real endpoint."""

import hashlib
import json
import subprocess
import sys

import pytest
from harness import BUILD, headrace, json_lines
from servers import private_environment

SHARDS = "part-{00000..00002}-of-00003.tfrecord"
JOB = ["--feature", "id:int64", "--feature", "input_ids:int64[-1],truncate=4", "--batch-size", 50]
LONG_JOB = ["--feature", "image:int64,hash=1000000007", "--batch-size", 20, "--print"]
TABLE_JOB = [
    "--feature=id:int64",
    "--feature=text:int64,hash=1000003",
    "--batch-size=100",
    "--print",
]
SHUFFLES = ["none", "stream", "blocks", "full"]


def digest_of(result):
    assert result.stdout
    return hashlib.sha256(result.stdout.encode()).hexdigest()


class Client:
    def __init__(self, home, endpoint):
        self.home = home
        self.environment = private_environment(home) | {"AWS_ENDPOINT_URL": endpoint}

    def set(self, **variables):
        self.environment |= {name: str(value) for name, value in variables.items()}

    def __call__(self, *arguments, **options):
        return headrace(*arguments, env=self.environment, **options)

    def batches(self, files, *flags):
        found = json_lines("run", files, *JOB, "--print", *flags, env=self.environment)
        assert found
        return found

    def rows(self, files, *flags):
        """The batches of the shards in parquet_files."""
        found = json_lines("run", files, *TABLE_JOB, *flags, env=self.environment)
        assert found
        return found

    def digest(self, *arguments):
        """Of every byte of every record."""
        return digest_of(self("cat", "--raw", *arguments))

    def refusal(self, *arguments, status=1):
        return self("run", *arguments, status=status).stderr

    def python(self, program, *arguments):
        """Run a program that prints JSON."""
        if not (BUILD / "python/headrace").exists():
            pytest.skip("needs the Python package, which sanitized builds lack")
        command = [sys.executable, "-c", program, *map(str, arguments)]
        return json.loads(subprocess.check_output(command, env=self.environment))
