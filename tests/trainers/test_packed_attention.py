"""A real Transformers model on packed rows. The oracle is the same model on each document alone."""

from itertools import pairwise

import pytest
from harness import example, write_shard
from manual import blocks

import headrace

pytestmark = pytest.mark.frameworks

END = 2
DOCUMENTS = [[3 + (n * 7 + k * k) % 60 for k in range(5 + n * 37 % 110)] for n in range(11)]
FEATURES = {
    "input_ids": "int64[-1],from=ids",
    "labels": "int64[-1],from=ids,labels",
    "shift_labels": "int64[-1],from=ids,labels=shifted",
}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_shard(tmp_path / "data", *(example({"ids": ids}) for ids in DOCUMENTS))


def make_model(attention="sdpa"):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=64,
        num_hidden_layers=2,
        initializer_range=0.5,
        attn_implementation=attention,
        **sizes,
    )
    return transformers.LlamaForCausalLM(config)


def alone(model, ids):
    import torch

    return model(torch.tensor([ids]), labels=torch.tensor([ids]))


def mean_loss(model, documents):
    total = sum(alone(model, ids).loss.item() * (len(ids) - 1) for ids in documents)
    return total / sum(len(ids) - 1 for ids in documents)


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_the_manuals_recipe_gives_each_document_its_own_logits(data, attention):
    import torch

    model, seen = make_model(attention), []

    def step(batch, output):
        ids, logits = batch["input_ids"].flatten(), output.logits.flatten(0, 1)
        starts = (batch["position_ids"].flatten() == 0).nonzero().flatten().tolist()
        documents = []
        for start, end in pairwise([*starts, len(ids)]):
            if ids[start] != 0:
                documents.append(ids[start:end].tolist())
                expected = alone(model, documents[-1]).logits[0]
                torch.testing.assert_close(logits[start:end], expected, atol=1e-4, rtol=1e-4)
        assert output.loss.item() == pytest.approx(mean_loss(model, documents), rel=1e-5)
        seen.extend(documents)

    (recipe,) = (block for block in blocks("packing", "python") if "cu_seq_lens_q" in block)
    exec(recipe, {"model": model, "step": step})
    assert sorted(seen) == sorted([*ids, END] for ids in DOCUMENTS)


@pytest.mark.parametrize("side", ["right", "left", None])
def test_either_kind_of_labels_gives_the_documents_own_loss(data, side):
    import torch

    model = make_model()
    if side:
        features = {name: f"{text},pad_side={side}" for name, text in FEATURES.items()}
        features["input_ids"] += ",mask=attention_mask"
        (batch,) = headrace.Loader(data, features, framework="torch")
    else:
        job = {"pack": "best_fit", "pack_length": 128, "position_ids": "position_ids"}
        (batch,) = headrace.Loader(data, FEATURES, framework="torch", **job)
    shifted = batch.pop("shift_labels")
    output = model(**batch, use_cache=False)
    own = torch.nn.functional.cross_entropy(output.logits.transpose(1, 2), shifted)
    expected = pytest.approx(mean_loss(model, DOCUMENTS), rel=1e-4)
    assert (output.loss.item(), own.item()) == (expected, expected)


def test_the_trainer_passes_bounds_that_leave_out_filler_rows(data, tmp_path):
    import transformers

    from headrace.integrations.transformers import Trainer

    model, calls = make_model(), []
    expected = mean_loss(model, [[*ids, END] for ids in DOCUMENTS])
    model.register_forward_pre_hook(lambda _, __, named: calls.append(named), with_kwargs=True)
    job = {"pack": "best_fit", "pack_length": 128, "end_of_document": END, "remainder": "pad"}
    job |= {"position_ids": "position_ids", "cu_seqlens": "bounds", "batch_size": 16}
    arguments = transformers.TrainingArguments(tmp_path / "out", max_steps=1, use_cpu=True)
    trainer = Trainer(model, arguments, train_dataset=headrace.Loader(data, FEATURES, **job))
    assert trainer.train().training_loss == pytest.approx(expected, rel=1e-5)
    (named,) = calls
    positions = named["position_ids"].flatten()
    bounds = [*(positions == 0).nonzero().flatten().tolist(), len(positions)]
    assert len(named["shift_labels"]) < 16
    assert named["cu_seq_lens_q"].tolist() == named["cu_seq_lens_k"].tolist() == bounds
    assert named["max_length_q"] == named["max_length_k"] == positions.max() + 1


def test_a_step_of_nothing_but_fillers_leaves_the_weights_finite(tmp_path):
    import transformers

    from headrace.integrations.transformers import Trainer

    data = write_shard(tmp_path / "data", *(example({"ids": [b"no id"]}) for _ in range(2)))
    model = make_model()
    features = {"input_ids": "int64[4],from=ids", "labels": "int64[4],from=ids"}
    loader = headrace.Loader(data, features, batch_size=2, on_error="skip")
    arguments = transformers.TrainingArguments(tmp_path / "out", max_steps=1, use_cpu=True)
    with pytest.warns(UserWarning, match="skipped"):
        Trainer(model, arguments, train_dataset=loader).train()
    assert all(weights.isfinite().all() for weights in model.parameters())
