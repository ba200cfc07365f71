"""What the README tells a newcomer to run."""

import sys

from readme import check_the_readmes_example


def test_the_example_packs_the_texts_that_score_well(tmp_path):
    check_the_readmes_example(sys.executable, tmp_path)
