"""CSV and JSON arrays on a real nginx."""

import json

import pytest
from client import SHUFFLES, digest_of

ROWS = [{"id": number, "text": "two\nlines " * (number % 9 + 1)} for number in range(9000)]
JOB = ["--feature=id:int64", "--feature=text:bytes", "--batch-size=500", "--print"]


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_a_url_gives_what_a_file_does(client, site, web, shuffle):
    (site / "rows-0.csv").write_text(
        "id,text\n" + "".join(f'{row["id"]},"{row["text"]}"\n' for row in ROWS[:5000])
    )
    (site / "rows-1.csv").write_text(
        "text,id\n" + "".join(f'"{row["text"]}",{row["id"]}\n' for row in ROWS[5000:])
    )
    (site / "rows.json").write_text(json.dumps(ROWS))
    for name in "rows-{0..1}.csv", "rows.json":
        local = client("run", site / name, *JOB, f"--shuffle={shuffle}")
        ids = [number for line in local.stdout.splitlines() for number in json.loads(line)["id"]]
        assert sorted(ids) == list(range(len(ROWS)))
        remote = client("run", f"{web}/{name}", *JOB, f"--shuffle={shuffle}")
        assert digest_of(remote) == digest_of(local)
