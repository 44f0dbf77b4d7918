import pytest

from tests.runs.conftest import cli, tickets  # noqa: F401

SYNSETS = {
    "noun": [["invoice", "bill", "account_statement"], ["parcel", "package"], ["Price", "William"], ["price", "cost"]],
    "verb": [["reset", *(f"readjust{letter}" for letter in "abcdefghijklmnop")], ["please", "delight"]],
    "adj": [["late(p)", "tardy(a)"], ["locked"]],
    "adv": [["today", "nowadays", "td"]],
}


@pytest.fixture
def wordnet_folder(tmp_path, monkeypatch):
    """A few synsets in the format of WordNet's data files."""
    folder = tmp_path / "wordnet"
    folder.mkdir()
    for part, synsets in SYNSETS.items():
        lines = [
            f"{number:08} 00 {part[0]} {len(words):02x} {' '.join(f'{word} 0' for word in words)} 000 | some gloss"
            for number, words in enumerate(synsets)
        ]
        (folder / f"data.{part}").write_text("\n".join(["  1 The licence is indented", *lines]) + "\n")
    monkeypatch.setenv("WNSEARCHDIR", str(folder))
    return folder
