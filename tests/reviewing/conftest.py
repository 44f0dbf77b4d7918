from tests.runs.conftest import cli  # noqa: F401
