import pytest


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that need frameworks")


def pytest_runtest_setup(item):
    if item.get_closest_marker("frameworks") and not item.config.getoption("--all"):
        pytest.skip("needs a framework; run scripts/test --all")
