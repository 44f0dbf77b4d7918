from tests.labelling.conftest import tiny_defaults as tiny_defaults
from tests.runs.conftest import cli as cli
from tests.runs.conftest import tickets as tickets
from tests.runs.conftest import trained as trained
