"""The same few rows as each labelling tool writes them."""

import csv
import io
import json

CLASSES = [
    ("My card was charged twice", "billing"),
    ("The parcel is a week late", "delivery"),
    ("Please send the invoice, as a PDF", "billing"),
    ("Nobody rang at the café door", "delivery"),
]
SETS = [(text, [label]) for text, label in CLASSES] + [("It came late and cost more", ["billing", "delivery"])]
SPANS = [
    ("Ada Lind saw Oslo", [(0, 8, "PER"), (13, 17, "LOC")]),
    ("🎉 we sail to Bergen today", [(13, 19, "LOC")]),
    ("it rains", []),
]
TAGGED = [
    {"tokens": ["Ada", "Lind", "saw", "Oslo"], "tags": ["B-PER", "I-PER", "O", "B-LOC"]},
    {"tokens": ["🎉", "we", "sail", "to", "Bergen", "today"], "tags": ["O", "O", "O", "O", "B-LOC", "O"]},
    {"tokens": ["it", "rains"], "tags": ["O", "O"]},
]
NAMES = ("billing", "delivery")
SPARE = "Nobody has read this one"


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def as_csv(rows):
    rows, text = list(rows), io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(name for row in rows for name in row), lineterminator="\n")
    writer.writeheader()
    writer.writerows({k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in row.items()} for row in rows)
    return text.getvalue()


def objects(spans):
    return [{"start": start, "end": end, "label": label} for start, end, label in spans]


def annotation(*values, name="topic", **more):
    return {"result": [{"from_name": name, "value": value} for value in values], "was_cancelled": False} | more


def studio(rows, field="text"):
    """Tasks from texts and their annotations, then one that was skipped and one that nobody opened."""
    rows = [*rows, (SPARE, [annotation(was_cancelled=True)]), (SPARE, [])]
    return json.dumps([{"id": n, "data": {field: text}, "annotations": own} for n, (text, own) in enumerate(rows)])


def studio_flat(rows):
    done = [
        {"id": n, "text": text, "annotator": 1, "annotation_id": n, "lead_time": 2.5}
        for n, (text, _) in enumerate(rows)
    ]
    return [row | ({"label": cell} if cell else {}) for row, (_, cell) in zip(done, rows, strict=True)] + [
        {"text": SPARE}
    ]


def regions(text, spans):
    """Counted as JavaScript counts."""
    units = [len(text[:at].encode("utf-16-le")) // 2 for at in range(len(text) + 1)]
    return [{"start": units[a], "end": units[b], "text": text[a:b], "labels": [label]} for a, b, label in spans]


def prodigy(rows):
    rows = [row | {"answer": "accept", "meta": {"rating": 3}} for row in rows]
    return [*rows, *(rows[0] | {"text": f"{rows[0]['text']} again", "answer": no} for no in ("reject", "ignore"))]


def cats(labels):
    return {name: float(name in labels) for name in NAMES}


def rasa(rows, intent, example):
    return "".join(intent.format(label) + example.format(text) for text, label in rows)


def printed(items):
    return "[" + "\n ".join(map(repr, items)) + "]"


def bare(tags):
    return [tag[2:] or tag for tag in tags]


def conll(separator, tags_of=list):
    lines = (zip(row["tokens"], tags_of(row["tags"]), strict=True) for row in TAGGED)
    return "\n".join("".join(f"{word}{separator}{tag}\n" for word, tag in own) for own in lines)


CHOSEN = [(text, [annotation({"choices": [label]})]) for text, label in CLASSES]
MARKED = [('[Ada Lind](PER:ada) saw [Oslo]{"entity": "LOC"}', "a")]
MARKED += [('🎉 we sail to [Bergen][{"entity": "LOC", "role": "to"}] today', "b"), ("it rains", "b")]
YAML = ("- intent: {}\n  examples: |\n", "    - {}\n")

ONE_CLASS = {
    "studio.json": studio(CHOSEN),
    "studio_own_field.json": studio(CHOSEN, "ticket"),
    "studio_old.json": studio(CHOSEN).replace('"annotations"', '"completions"').replace("was_cancelled", "skipped"),
    "studio_taxonomy.json": studio((text, [annotation({"taxonomy": [[label]]})]) for text, label in CLASSES),
    "studio_min.json": json.dumps(studio_flat(CLASSES)),
    "studio.csv": as_csv(studio_flat(CLASSES)),
    "prodigy.jsonl": jsonl(prodigy({"text": text, "accept": [label]} for text, label in CLASSES)),
    "prodigy_numbered.jsonl": jsonl(
        prodigy(
            {"text": text, "accept": [NAMES.index(label)], "options": [{"id": n, "text": NAMES[n]} for n in (0, 1)]}
            for text, label in CLASSES
        )
    ),
    "prodigy_asked.jsonl": jsonl(
        {"text": text, "label": name, "answer": "accept" if name == label else "reject"}
        for text, label in CLASSES
        for name in NAMES
    ),
    "doccano.csv": as_csv({"id": 7, "text": text, "label": label, "Comments": []} for text, label in CLASSES),
    "spacy.jsonl": jsonl({"text": text, "cats": cats([label]), "entities": []} for text, label in CLASSES),
    "spacy_typed.jsonl": jsonl(
        {"text": text, "cats": {name: str(score) for name, score in cats([label]).items()}} for text, label in CLASSES
    )
    + jsonl([{"text": SPARE, "cats": {"billing": None, "delivery": 0}}]),
    "spacy_pairs.json": json.dumps([[text, {"cats": cats([label])}] for text, label in CLASSES]),
    "spacy_2.json": json.dumps(
        [
            {"paragraphs": [{"raw": text, "sentences": [], "cats": [{"label": label, "value": 1.0}]}]}
            for text, label in CLASSES
        ]
    ),
    "rasa.yml": "nlu:\n" + rasa(CLASSES, *YAML).replace("parcel", "[parcel](thing)") + "- regex: zip\n  examples: x\n",
    "rasa_list.yaml": "nlu:\n" + rasa(CLASSES, "- intent: {}\n  examples:\n", "  - text: |\n      {}\n"),
    "rasa.md": rasa(CLASSES, "## intent:{}\n", "* {} <!-- seen -->\n\n") + "## lookup:cities\ncities.txt\n",
    "rasa.json": json.dumps(
        {"rasa_nlu_data": {"common_examples": [{"text": a, "intent": b, "entities": []} for a, b in CLASSES]}}
    ),
}
SEVERAL_CLASSES = {
    "studio.json": studio((text, [annotation({"choices": labels})]) for text, labels in SETS),
    "studio.csv": as_csv(studio_flat([(text, own[0] if len(own) == 1 else {"choices": own}) for text, own in SETS])),
    "studio_cells.csv": as_csv({"text": text, "label": {"choices": labels}} for text, labels in SETS),
    "prodigy.jsonl": jsonl(prodigy({"text": text, "accept": labels} for text, labels in SETS)),
    "doccano.csv": as_csv({"text": text, "label": "#".join(labels)} for text, labels in SETS),
    "spacy.jsonl": jsonl({"text": text, "cats": cats(labels)} for text, labels in SETS),
    "datasets.csv": as_csv({"text": text, "label": printed(labels)} for text, labels in SETS),
}
ENTITIES = {
    "studio.json": studio((text, [annotation(*regions(text, spans))]) for text, spans in SPANS),
    "studio_own_field.json": studio(((text, [annotation(*regions(text, spans))]) for text, spans in SPANS), "note"),
    "studio_unnested.jsonl": jsonl({"text": a, "annotations": [annotation(*regions(a, b))]} for a, b in SPANS),
    "studio.csv": as_csv(studio_flat([(text, regions(text, spans)) for text, spans in SPANS])),
    "studio_min.json": json.dumps(studio_flat([(text, regions(text, spans)) for text, spans in SPANS])),
    "studio_retitled.csv": as_csv(studio_flat([(a, regions(a, b)) for a, b in SPANS])).replace("n_id", "n ID"),
    "studio_cells.csv": as_csv({"text": text, "label": regions(text, spans)} for text, spans in SPANS),
    "studio.conll": "-DOCSTART- -X- O\n" + conll(" -X- _ "),
    "prodigy.jsonl": jsonl(prodigy({"text": text, "spans": objects(spans)} for text, spans in SPANS)),
    "doccano_old.jsonl": jsonl({"id": 7, "data": text, "label": spans} for text, spans in SPANS),
    "spacy_pairs.json": json.dumps([[text, {"entities": spans}] for text, spans in SPANS]),
    "spacy_docs.jsonl": jsonl({"text": text, "ents": objects(spans), "cats": {}, "spans": {}} for text, spans in SPANS),
    "spacy_groups.jsonl": jsonl({"text": text, "spans": {"sc": objects(spans)}} for text, spans in SPANS),
    "spacy_2.json": json.dumps(
        [
            {
                "paragraphs": [
                    {"sentences": [{"tokens": [{"orth": a, "ner": b} for a, b in zip(*row.values(), strict=True)]}]}
                ]
            }
            for row in [*TAGGED, {"tokens": ["Who"], "tags": ["-"]}]
        ]
    ),
    "gliner.json": json.dumps(
        [
            {"tokenized_text": row["tokens"], "ner": spans}
            for row, spans in zip(TAGGED, [[[0, 1, "PER"], [3, 3, "LOC"]], [[4, 4, "LOC"]], []], strict=True)
        ]
    ),
    "bare.conll": conll("\t", bare),
    "bare.jsonl": jsonl(row | {"tags": bare(row["tags"])} for row in TAGGED),
    "bare.csv": as_csv({"text": " ".join(row["tokens"]), "tags": " ".join(bare(row["tags"]))} for row in TAGGED),
    "bare_words.csv": as_csv(
        {"sentence_id": n, "word": word, "tag": tag}
        for n, row in enumerate(TAGGED)
        for word, tag in zip(row["tokens"], bare(row["tags"]), strict=True)
    ),
    "datasets.csv": as_csv({name: f" {printed(items)} " for name, items in row.items()} for row in TAGGED),
    "datasets_spans.csv": as_csv({"text": text, "spans": printed(objects(spans))} for text, spans in SPANS),
}
