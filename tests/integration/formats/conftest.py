import re
import shlex

import pandas as pd
import pytest

from tests.integration.sheets.conftest import adaptms, home, server

__all__ = ["adaptms", "home", "server"]


@pytest.fixture
def read(adaptms):
    """What `inspect` reports of a file, and the matrix that it exports."""

    def read(path, *options):
        (report,) = adaptms("inspect --json --export out.tsv", path, *options).rows
        return report, pd.read_csv("out.tsv", sep="\t", index_col=0)

    return read


@pytest.fixture
def refusal(adaptms):
    return lambda path, *options: adaptms("inspect", path, *options, code=1).err


@pytest.fixture
def advice(refusal):
    """The first options that a refusal spells out, as a shell would pass them on."""
    return lambda *given: shlex.split(re.search(r'( --[a-z-]+ "[^"]+")+', refusal(*given))[0])
