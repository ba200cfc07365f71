"""Trains a bag-of-words classifier with JAX.

python make_shards.py data
python train_jax.py data
"""

import sys

import jax
import jax.numpy as jnp
from make_shards import TOPIC_WORDS, TOPICS

import headrace

Batch = dict[str, jax.Array]


def loss_of(weights: jax.Array, batch: Batch) -> jax.Array:
    logits = (weights[batch["ids"]] * batch["real"][..., None]).sum(1)
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(batch["label"], TOPICS)).sum(1).mean()


def train_step(weights: jax.Array, batch: Batch) -> tuple[jax.Array, jax.Array]:
    loss, gradient = jax.value_and_grad(loss_of)(weights, batch)
    return weights - 0.5 * gradient, loss


def main() -> None:
    # pad_to and drop_remainder give every batch one shape, so the step is compiled once.
    loader = headrace.Loader(
        sys.argv[1],
        {"ids": "int32[-1],pad_to=40,mask=real", "label": "int32"},
        batch_size=64,
        drop_remainder=True,
        shuffle=True,
    )
    step = jax.jit(train_step)
    weights = jnp.zeros((1 + TOPICS * TOPIC_WORDS, TOPICS))
    for epoch in range(3):
        total = 0.0
        for batch in loader:
            weights, loss = step(weights, batch)
            total += loss
        print(f"epoch {epoch}: loss {total / len(loader):.3f}")


if __name__ == "__main__":
    main()
