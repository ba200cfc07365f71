"""What a benchmark tells of reads from a server."""

import json
import time

from benching import job_file, needs_bench
from client import SHARDS
from proxy import proxy

DELAY_NS = 30_000_000


@needs_bench
def test_a_read_takes_as_long_as_the_server_does(client, web, tmp_path):
    def delay(exchange):
        time.sleep(DELAY_NS / 1e9)
        exchange.forward()

    with proxy(web, delay) as server:
        job = job_file(tmp_path, f"[j]\nfiles={server.url}/tokens/{SHARDS}\ndirect=1\n")
        (result,) = json.loads(client("bench", job, "--json").stdout)["results"]
    assert sum(count for _, count in result["read_latency_histogram"]) == result["reads"]
    assert result["read_latency_ns"]["min"] >= 0.98 * DELAY_NS
    assert result["read_latency_at_best_ns"] == result["read_latency_ns"]
    (row,) = result["storage"]
    assert (row["mount"], row["file_system"], row["shards"]) == (server.url, "http", 3)
    assert "page_cache_share" not in result
    assert not result["expects_storage"]
    assert not result["expects_direct"]
