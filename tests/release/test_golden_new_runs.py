"""The orders added since 0.1, and positions of version 2, stay what they were."""

import pytest
from golden import summarise
from golden_new_runs import GOLDEN, RUNS, run, saved_step, write_data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    write_data(folder)
    return folder


@pytest.mark.parametrize("name", RUNS)
def test_the_order_stays_and_a_stored_position_goes_on_in_it(folder, name):
    order, stored = (GOLDEN / f"{name}.order").read_text(), GOLDEN / f"{name}.position"
    assert summarise(run(name, folder)) == order
    before = run(name, folder, "--steps", saved_step(name), "--save-state", "position")
    assert (folder / "position").read_text() == stored.read_text()
    assert summarise(before + run(name, folder, "--resume", stored)) == order
