import os
import sys

import pytest
from harness import BUILD, ROOT

# The package that `make python-package` built, and a hook for the programs that tests start.
FOLDERS = [str(BUILD / "python"), str(ROOT / "tests/site")]
sys.path[:0] = FOLDERS
os.environ["PYTHONPATH"] = os.pathsep.join(FOLDERS)
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session", autouse=True)
def keep_out_of_the_users_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["HEADRACE_INDEX_DIR"] = str(tmp_path_factory.mktemp("index"))


def pytest_addoption(parser):
    parser.addoption(
        "--all",
        action="store_true",
        help="also run the slow tests, and those that need large downloads",
    )


def pytest_runtest_setup(item):
    if item.config.getoption("--all"):
        return
    if item.get_closest_marker("frameworks"):
        pytest.skip("needs a framework; run scripts/test --all")
    if item.get_closest_marker("packaging"):
        pytest.skip("builds a wheel; run scripts/test --all")
    if item.get_closest_marker("slow"):
        pytest.skip("is slow; run scripts/test --all")
    if item.get_closest_marker("s3"):
        pytest.skip("needs MinIO; run scripts/test --all")


def fail_if_missing(report, config):
    """The reasons are those of harness.missing() and pytest.importorskip()."""
    if config.getoption("--all") and report.skipped and isinstance(report.longrepr, tuple):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason.startswith(("missing ", "could not import ")):
            report.outcome, report.longrepr = "failed", reason
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return fail_if_missing((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_if_missing((yield), collector.config)
