"""Real tokenizers give the ids that tokenizers gives."""

import newer_oracle
import published
import pytest
from oracle import check, headrace_ids
from texts import THOROUGH, long_runs, prose_and_code, random_texts

import headrace

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=published.MAKERS)
def file(request):
    return published.MAKERS[request.param]()


def awkward_texts(file, count, seed):
    contents = [token["content"] for token in file["added_tokens"]]
    return random_texts(count, seed, contents[:40] + contents[-10:])


def test_prose_code_and_awkward_text(file):
    awkward = awkward_texts(file, 30_000 if THOROUGH else 2000, seed=1)
    check(file, awkward + long_runs(10_000) + prose_and_code(), match=False)


def test_special_tokens_that_the_text_spells_out(file):
    check(file, awkward_texts(file, 2000, seed=2), plain=True)


def test_saved_by_tokenizers_1(file):
    awkward = awkward_texts(file, 30_000 if THOROUGH else 2000, seed=1)
    newer_oracle.check(file, awkward + long_runs(10_000) + prose_and_code())


@pytest.mark.parametrize("name", ["google-t5/t5-small", "FacebookAI/xlm-roberta-base"])
def test_unigram_is_refused_by_name(name):
    with pytest.raises(headrace.Error, match="model: Unigram is not implemented"):
        headrace_ids(published.from_hub(name), ["text"])


def test_a_sentencepiece_model_is_named():
    with pytest.raises(headrace.Error, match=r"is a SentencePiece model.*tokenizer\.json"):
        headrace_ids(published.sentencepiece_model("tokenizer.model.v1"), ["text"])
