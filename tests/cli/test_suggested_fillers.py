"""What inspect suggests for padding and for missing values cannot be taken for data."""

import numpy as np
import pytest
from harness import example, json_lines, write_shard
from shards import npy_bytes, tar_bytes, write, write_megatron


def as_suggested(*arguments):
    (report,) = json_lines("inspect", "--json", *arguments)
    features = [f"--feature={feature['suggestion']}" for feature in report["features"]]
    (batch,) = json_lines("run", "--print", "--batch-size=9", *arguments, *features)
    return batch


def of_examples(folder, *records):
    return as_suggested(write_shard(folder / "a", *map(example, records)))


def test_a_tokenizer_s_columns_are_padded_as_its_collator_does(tmp_path):
    def record(ids, labels):
        ones = [1] * len(ids)
        special = [1] + [0] * (len(ids) - 1)
        masks = {"attention_mask": ones, "special_tokens_mask": special}
        return {"input_ids": ids, "labels": labels} | masks

    assert of_examples(tmp_path, record([0, 5, 6], [-100, 5, 6]), record([0], [-100])) == {
        "input_ids": [[0, 5, 6], [0, 0, 0]],
        "labels": [[-100, 5, 6], [-100, -100, -100]],
        "attention_mask": [[1, 1, 1], [1, 0, 0]],
        "special_tokens_mask": [[1, 0, 0], [1, 1, 1]],
    }


@pytest.mark.parametrize(
    ("key", "values"),
    [("y", [-100, 0]), ("y", [-100.0, 0.5]), ("labels", [0, 1]), ("objects/label", [2, 1])],
)
def test_labels_are_known_by_their_values_or_their_name(tmp_path, key, values):
    batch = of_examples(tmp_path, {key: values}, {key: values[1:]})
    assert batch == {key: [values, [values[1], -100]]}


def test_labels_in_the_other_formats(tmp_path):
    padded = [[-100, 5], [7, -100]]
    steps = [example({}, {"y": [[-100], [5]]}), example({}, {"y": [[7]]})]
    assert as_suggested(write_shard(tmp_path / "a", *steps)) == {"y": padded}
    members = [(f"{n}.y.npy", npy_bytes(np.array(row))) for n, row in enumerate([[-100, 5], [7]])]
    assert as_suggested(write(tmp_path / "a.tar", tar_bytes(members)))["y.npy"] == padded
    write_megatron(tmp_path / "d", [[-100, 5], [7]], np.int32)
    assert as_suggested(tmp_path / "d.bin") == {"tokens": padded}


@pytest.mark.parametrize("values", [[0, 3], [0.0, 0.5], [0, -100, -3], [b"", b"a"]])
def test_padding_that_is_also_a_value_gets_a_mask(tmp_path, values):
    batch = of_examples(tmp_path, {"x": values}, {"x": values[:1]})
    assert batch["x_mask"] == [[True] * len(values), [True] + [False] * (len(values) - 1)]
    assert batch["x"][1] == batch["x"][1][:1] * len(values)


def test_a_lost_label_is_no_class(tmp_path):
    batch = of_examples(tmp_path, {"label": [0], "digit": [0], "id": [1]}, {"id": [2]})
    assert (batch["label"], batch["digit"]) == ([0, -100], [0, -1])
    assert batch["label_present"] == batch["digit_present"] == [True, False]
    members = [("0.cls", b"0"), ("0.jpg", b"x"), ("1.jpg", b"y")]
    batch = as_suggested(write(tmp_path / "a.tar", tar_bytes(members)))
    assert (batch["cls"], batch["cls_present"]) == ([0, -100], [True, False])


def test_a_lost_sequence_is_empty(tmp_path):
    batch = of_examples(tmp_path, {"x": [0, 1]}, {"x": [2]}, {})
    assert batch["x_mask"] == [[True, True], [True, False], [False, False]]
    assert batch["x_present"] == [True, True, False]
