"""Shuffled rows of tokens start at the same offsets on a real nginx as in files."""

import numpy as np
import pytest
from harness import headrace


@pytest.fixture(scope="module")
def arrays(site):
    folder = site / "arrays"
    (folder / "none").mkdir(parents=True)
    for shard in range(3):
        tokens = np.arange(60_777, dtype=np.int32) + 10**6 * shard
        np.save(folder / "none" / f"part-{shard:05}-of-00003.npy", tokens)
    for codec in "zstd", "gzip":
        headrace("convert", folder / "none", "--output", folder / codec, "--compression", codec)
    return folder


@pytest.mark.parametrize(
    ("codec", "shuffle"),
    [(codec, shuffle) for codec in ("none", "zstd") for shuffle in ("stream", "blocks", "full")]
    + [("gzip", "stream")],
)
def test_urls_give_the_rows_of_files(client, arrays, web, codec, shuffle):
    ending = {"none": "", "zstd": ".zst", "gzip": ".gz"}[codec]
    names = f"{codec}/part-{{00000..00002}}-of-00003.npy{ending}"
    job = ["--sequence-length=1000", "--feature=tokens:int32[-1],truncate=2", "--epochs=3"]
    job += [f"--shuffle={shuffle}", "--print"]
    found = client("run", f"{web}/arrays/{names}", *job).stdout
    assert found == client("run", arrays / names, *job).stdout
    assert "[0,1]" in found.replace(" ", "")
    assert "[59777,59778]" in found.replace(" ", "")
