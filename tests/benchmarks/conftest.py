import pytest


@pytest.fixture(autouse=True)
def libraries_left_as_they_are(monkeypatch):
    monkeypatch.setattr("benchmarks.runner.quieten_libraries", lambda: None)
