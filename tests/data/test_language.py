"""Which rows count as English, and so get an English encoder."""

import csv
import errno
import random
from pathlib import Path

import pytest

import adapt_hf
from adapt_hf.data import language
from adapt_hf.data.language import looks_english
from adapt_hf.errors import AdaptError

ENGLISH = ["Where is my parcel?", "I was charged twice", "Card not working", "How do I get a refund", "Wrong size"]
GERMAN = ["Mein Paket ist nicht angekommen.", "Ich wurde doppelt belastet.", "Ich kann mich nicht anmelden."]
CHINESE = ["我的3个包裹还没有到", "我被扣款2次，请退款", "我有1周无法登录账户"]
HINDI = ["पार्सल नहीं आया", "पैसे दो बार कटे", "कार्ड नहीं चला"]
FOOTER = (
    "This message is meant only for the person to whom it was sent. If you are not that person, please let us know "
    "and delete it. The views that it holds are those of the writer, and not those of the company."
)
NOT_ENGLISH = {
    "French": ["Colis pas recu", "Je veux un remboursement", "Carte bloquee", "Mauvaise taille", "On a du retard"],
    "Spanish": ["Donde esta mi paquete", "No me llega", "Me han cobrado dos veces", "Has visto el pedido", "Talla mal"],
    "Dutch": ["Waar is mijn pakket", "Was in de war", "We hebben betaald", "Is het been stuk", "Pas werkt niet"],
    "German": ["Wo ist das Paket", "Was soll das", "Also so nicht", "Ich will Geld"],
    "Finnish": ["Missä pakettini on", "Kortti ei toimi"],
    "Chinese with English words": ["我的包裹在哪里", "the 退款 not 到账 the 退款"],
    "Taglish": [
        "Nasaan na po yung order ko, can you check it please?",
        "Dalawang beses akong siningil for this one item",
        "Di ako makapasok after I changed the password",
    ],
    "a long footer": [f"{text} {FOOTER} Ticket {n}." for n, text in enumerate(GERMAN * 20)],
    "a signature": [f"{text}\nSent from my iPhone" for text in CHINESE],
    "an English opening": [f"{FOOTER * 4} {text}" for text in GERMAN],
    "a minority": [*ENGLISH, FOOTER, *GERMAN],
    "too little to tell": ["007", "ok"],
    "no words": ["12", "😍", ""],
    "no rows": [],
}


@pytest.mark.parametrize("case", NOT_ENGLISH)
def test_other_languages_are_not_english(case):
    assert not looks_english(NOT_ENGLISH[case])


@pytest.mark.parametrize(
    "texts",
    [
        ENGLISH,
        [text.upper() for text in ENGLISH],
        [f"@jürgen_k {text} http://t.co/aXz9Qw #paketdienst 😡" for text in ENGLISH],
        ["Parcel arrived damaged", "Refund still missing", "Password reset broken", "Wrong delivery address"],
        ["José left the parcel at the café next door", *ENGLISH],
        [*ENGLISH, FOOTER, GERMAN[0]],
    ],
)
def test_english_is_english_however_it_is_written(texts):
    assert looks_english(texts)


def test_a_class_with_an_odd_name_is_not_another_language():
    assert looks_english(ENGLISH, ["billing", "lol", "Zurich"])
    assert not looks_english(ENGLISH, ["Rechnung", "Lieferung", "Anmeldung"])


def test_small_samples_of_the_examples_are_english():
    with (Path(__file__).parents[2] / "examples/data/tickets/train.csv").open(encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    assert all(looks_english(random.Random(seed).sample(texts, 8)) for seed in range(50))


def labelled(texts, seconds=None):
    rows = [{"text": text, "label": "ab"[index % 2]} for index, text in enumerate(texts)]
    return [row | {"text_pair": second} for row, second in zip(rows, seconds, strict=False)] if seconds else rows


LONG = [f"{FOOTER} {text}" for text in ENGLISH]


@pytest.mark.parametrize(
    ("rows", "pool", "multilingual"),
    [
        (labelled(LONG, ENGLISH), None, False),
        (labelled(LONG, HINDI), None, True),
        (labelled(ENGLISH), LONG, False),
        (labelled(ENGLISH), GERMAN, True),
        (labelled(GERMAN), LONG, True),
    ],
)
def test_all_that_a_run_reads_has_a_say_in_its_encoder(rows, pool, multilingual, monkeypatch):
    def asked_for(name):
        raise LookupError(name)

    monkeypatch.setattr("adapt_hf.runs.building.locate", asked_for)
    with pytest.raises(LookupError) as name:
        adapt_hf.fit(rows, unlabelled=pool and [{"text": text} for text in pool])
    assert ("multilingual" in str(name.value)) == multilingual


def test_a_full_temporary_folder_is_named(monkeypatch):
    def no_room(**options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.TemporaryFile", no_room)
    language._identifier.cache_clear()
    with pytest.raises(AdaptError, match="TMPDIR"):
        looks_english(ENGLISH)
