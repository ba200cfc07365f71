"""A key that no first record has: an error if it is surely a slip, and else a warning."""

import warnings

import pytest
from records import ID, flat

import headrace
from headrace import Loader


def test_a_slip_fails_before_any_batch(data):
    with pytest.raises(headrace.MismatchError, match='did you mean "half"'):
        iter(Loader(data, {"hlaf": "float32,default=0"}))


def test_a_rare_key_warns_unless_it_is_marked(data):
    with pytest.warns(UserWarning, match='has "weight"'):
        assert flat(Loader(data, ID | {"weight": "float32,default=1"})) == list(range(100))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        marked = Loader(data, ID | {"hlaf": "float32,default=0,present=has"})
        assert not any(batch["has"].any() for batch in marked)
