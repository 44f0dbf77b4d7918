import csv
from typing import NamedTuple

import pytest

import adapt_hf
from adapt_hf.cli import main
from tests import tiny


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, caplog):
    """Run `adapt-hf` in this process. Notices, which pytest takes from standard error, are put back."""

    def run(*argv, main=main):
        capsys.readouterr()
        caplog.clear()
        try:
            status = main([str(word) for word in argv])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return Result(status, out, err + "\n".join(caplog.messages))

    return run


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture(scope="session")
def tickets(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("data") / "tickets.csv", tiny.rows())


@pytest.fixture(scope="session")
def trained(tmp_path_factory, tickets, encoder):
    folder = tmp_path_factory.mktemp("trained")
    adapt_hf.fit(tickets, folder, model=encoder, max_steps=100, learning_rate=5e-3)
    return folder
