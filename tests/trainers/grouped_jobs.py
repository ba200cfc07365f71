"""The loaders that with_groups.py trains on, and that its test reads with no trainer."""

import headrace

EPOCHS = 3
ENDLESS_STEPS = 12
BEST_FIT = {"pack": "best_fit", "pack_length": 12, "segment_ids": "segments"}

# The seeds are such that epochs differ in length, which the test checks.
JOBS = {
    "dropped": BEST_FIT | {"remainder": "drop", "seed": 0},
    "padded": BEST_FIT | {"remainder": "pad", "seed": 1},
    "endless": BEST_FIT | {"epochs": 0},
    # A step is three batches for each of two ranks, and two for each of three.
    "budget": {"token_budget": 24, "global_batch_size": 6, "remainder": "drop"},
}


def grouped(folder, job, ranks, **keywords):
    rows = {"batch_size": 6 // ranks} if "pack" in JOBS[job] else {}
    return headrace.Loader(
        folder / "data", {"id": "int64[-1],from=ids"}, shuffle=True, **JOBS[job] | rows | keywords
    )


def rows_in(batch):
    """Without fillers and padding."""
    rows = batch["id"][batch.get("__valid__", ...)].tolist()
    return [[token for token in row if token] for row in rows]
