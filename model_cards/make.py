"""Trains one of the four models again and writes its card here: python model_cards/make.py NAME DATA [options]"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from adapt_hf import AdaptError, fit
from adapt_hf.storage.cards import Details, write_card
from adapt_hf.storage.record import Record


class Card(NamedTuple):
    folder: str
    scored_split: str
    shots: int
    title: str
    dataset: str


CARDS = {
    "text": Card("banking77", "test", 5, "Banking intents", "BANKING77 (Casanueva et al., 2020; CC BY 4.0)"),
    "pair": Card("mrpc", "validation", 64, "Paraphrases", "MRPC (Microsoft Research; GLUE's splits)"),
    "ner": Card("wnut17", "test", 25, "Emerging entities", "WNUT-17 (Derczynski et al., 2017; CC BY 4.0)"),
    "speech": Card(
        "fsdd", "test", 10, "Spoken digits", "the Free Spoken Digit Dataset (CC BY-SA 4.0; test speakers unheard)"
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=CARDS)
    parser.add_argument("data", type=Path, help="the folder that holds each dataset's folder of splits")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent, help="the folder to write NAME.md into")
    parser.add_argument("--max_steps", type=int, help="for a quick trial")
    args = parser.parse_args()
    card = CARDS[args.name]
    folder = args.data / card.folder
    scored = next(folder.glob(f"{card.scored_split}*"), None)
    if scored is None:
        parser.error(f"{folder} has no {card.scored_split} split. See model_cards/README.md for the layout.")
    try:
        preset = "balanced" if args.name == "speech" else "fast"
        run = fit(folder, eval=scored, shots=card.shots, preset=preset, language="en", max_steps=args.max_steps)
    except AdaptError as error:
        parser.error(str(error))
    record = Record.of(run.model.config)
    record = replace(
        record, scored_on=f"the {card.scored_split} split", settings=record.settings | {"shots": card.shots}
    )
    path = args.output / f"{args.name}.md"
    path.write_text(write_card(run.model, record, Details(card.title, dataset=card.dataset)), encoding="utf-8")
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
