import json

import pytest

from adapt_hf import AdaptError
from adapt_hf.data import readers
from adapt_hf.data.sources import load_inputs, stream_evaluation
from adapt_hf.data.splits import read_splits
from adapt_hf.options import DataOptions
from tests.data import exports
from tests.data.exports import CLASSES, SETS, SPANS, SPARE, TAGGED, annotation, as_csv, jsonl, studio

KINDS = {
    readers.TEXT: (exports.ONE_CLASS, [{"text": text, "label": label} for text, label in CLASSES]),
    readers.MULTILABEL: (exports.SEVERAL_CLASSES, [{"text": text, "label": labels} for text, labels in SETS]),
    readers.TAGGING: (exports.ENTITIES, TAGGED),
}
EXPORTS = [
    pytest.param(reader, name, content, rows, id=f"{reader.name}-{name}")
    for reader, (files, rows) in KINDS.items()
    for name, content in files.items()
]


def read(path, **options):
    return read_splits(path, DataOptions(**options)).train


def scored(reader, path):
    tables = stream_evaluation(path, DataOptions(), 2)
    return [row for table in tables for row in reader.read(table, DataOptions(), True).rows]


@pytest.mark.parametrize(("reader", "name", "content", "rows"), EXPORTS)
def test_each_export_gives_the_same_rows_to_train_and_to_score(save, reader, name, content, rows):
    splits = read_splits(save(name, content), DataOptions())
    assert (splits.reader, splits.train.rows) == (reader, rows)
    windows = save(name, "\ufeff" + content.replace("\n", "\r\n"))
    assert read_splits(rows, DataOptions(), evaluation=windows).evaluation.rows == rows


@pytest.mark.parametrize("name", ["prodigy_asked.jsonl", "studio.json", "studio.csv", "rasa.yml"])
def test_scoring_a_part_at_a_time_gives_the_same_rows(save, name):
    assert scored(readers.TEXT, save(name, exports.ONE_CLASS[name])) == KINDS[readers.TEXT][1]


@pytest.mark.parametrize("name", ["studio.json", "studio_own_field.json", "studio.csv"])
def test_unfinished_tasks_are_predicted_too(save, name):
    table = load_inputs(save(name, exports.ONE_CLASS[name]), DataOptions())
    assert readers.TEXT.read(table, DataOptions(), False).texts[:5] == [*dict(CLASSES), SPARE]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("studio.json", ["1 row cancelled in Label Studio: item 4", "1 row not annotated in Label Studio: item 5"]),
        ("prodigy.jsonl", ["1 row rejected in Prodigy: line 4", "1 row ignored in Prodigy: line 5"]),
        ("bare.conll", ["neighbouring words of one type are one entity"]),
    ],
)
def test_what_is_left_out_or_assumed_is_said(save, caplog, name, said):
    read(save(name, exports.ENTITIES[name]))
    assert [words for words in said if words not in caplog.text] == []


def test_prodigy_yes_and_no_about_one_label_are_two_classes(save):
    answers = zip(dict(CLASSES), ["accept", "reject", "accept", "ignore"], strict=True)
    path = save("a.jsonl", jsonl({"text": text, "label": "MONEY", "answer": answer} for text, answer in answers))
    assert read(path).column("label") == ["MONEY", "not MONEY", "MONEY"]


def test_a_rejected_label_says_nothing_of_the_others(save, caplog):
    rows = [{"text": text, "label": label, "answer": "accept"} for text, label in CLASSES]
    assert read([*rows, {"text": SPARE, "label": "billing", "answer": "reject"}]).texts == list(dict(CLASSES))
    assert "1 row with no label but a rejected one" in caplog.text


def test_a_rejected_span_is_no_entity():
    spans = [span | {"answer": no} for span, no in zip(exports.objects(SPANS[0][1]), ["accept", "reject"], strict=True)]
    assert read([{"text": SPANS[0][0], "spans": spans, "answer": "accept"}]).labels == ["PER"]


def test_a_column_called_answer_can_be_the_label():
    rows = [{"text": text, "label": "x", "answer": no} for text, no in [("a", "accept"), ("b", "reject")]]
    assert read(rows, label_column="answer").labels == ["accept", "reject"]


def test_annotators_must_agree_or_have_a_ground_truth(save, caplog):
    yes, no = annotation({"choices": ["yes"]}), annotation({"choices": ["no"]})
    content = studio([("a", [yes, yes]), ("b", [yes, no]), ("c", [yes, no | {"ground_truth": True}])])
    assert read(save("a.json", content)).rows == [{"text": "a", "label": "yes"}, {"text": "c", "label": "no"}]
    assert "1 row whose annotators disagree" in caplog.text


def test_one_of_several_questions_is_chosen_and_an_imported_label_is_not_taken(save):
    def task(text, label, stars):
        result = (
            annotation({"choices": [label]}, name="desk")["result"]
            + annotation({"rating": stars}, name="stars")["result"]
        )
        return {"data": {"text": text, "label": "old"}, "annotations": [{"result": result}]}

    tasks = [task(text, label, stars) for stars, (text, label) in enumerate(CLASSES)]
    assert read(tasks, label_column="desk").labels == ["billing", "delivery"]
    assert read(tasks, label_column="stars", task="regression").column("label") == [0, 1, 2, 3]
    with pytest.raises(AdaptError, match="--label-column"):
        read(tasks)


def test_tasks_that_nobody_opened_can_be_a_test_split(save):
    save("set/train.json", exports.ONE_CLASS["studio.json"])
    assert len(read(save("set/test.json", studio([])).parent)) == len(CLASSES)


@pytest.mark.parametrize("labels", [["C#", "F#", "C"], ["FOOD#PRICE", "FOOD#TASTE", "SERVICE"], ["#a", "#b", "a"]])
def test_a_class_may_have_a_hash_in_its_name(labels):
    assert read([{"text": f"row {label}", "label": label} for label in labels]).column("label") == labels


def test_a_doccano_label_need_not_occur_alone():
    assert read([{"text": "a", "label": "bug"}, {"text": "b", "label": "bug#urgent"}]).labels == ["bug", "urgent"]


def test_doccano_lists_of_one_stay_multi_label_and_say_how_to_change_that(caplog):
    rows = [{"text": text, "label": [label]} for text, label in CLASSES] + [{"text": SPARE, "label": []}]
    assert read(rows).column("label")[-1] == []
    assert "no row has two labels" in caplog.text and "--task text, which reads the 1 row" in caplog.text
    assert read(rows, task="text").column("label") == [label for _, label in CLASSES]


def test_doccano_rows_without_entities_may_be_unopened(caplog):
    assert read([{"text": text, "label": spans, "Comments": []} for text, spans in SPANS]).rows == TAGGED
    assert "no entity is marked in 1 row of 3" in caplog.text


def test_doccano_intents_and_slots_give_either():
    rows = [{"text": text, "entities": spans, "cats": [text[0]]} for text, spans in SPANS]
    assert read(rows).rows == TAGGED
    assert read(rows, task="text", label_column="cats").column("label") == ["A", "🎉", "i"]


def test_rasa_entities_are_offered_read_and_scored(save, caplog):
    path = save("nlu.yml", "nlu:\n" + exports.rasa(exports.MARKED, *exports.YAML))
    assert read(path).texts == list(dict(SPANS))
    assert "For its 3 entities, use --task tagging" in caplog.text
    assert read(path, task="tagging").rows == scored(readers.TAGGING, path) == TAGGED


def test_a_rasa_intent_called_no_keeps_its_name(save):
    assert read(save("a.yml", "nlu:\n" + exports.rasa([("sure", "yes"), ("never", "no")], *exports.YAML))).labels == [
        "no",
        "yes",
    ]


def test_a_type_may_have_a_space_in_its_name(save):
    assert read(save("a.conll", exports.ENTITIES["studio.conll"].replace("PER", "Full Name"))).labels == [
        "Full Name",
        "LOC",
    ]


def test_classes_called_o_are_not_bare_tags(save):
    path = save("a.csv", as_csv({"text": text, "label": kind} for text, kind in [("ada", "O"), ("bo", "AB")]))
    assert read(path).labels == ["AB", "O"]


def test_the_rest_of_a_text_in_an_unnamed_column_is_reported_and_is_no_label(save, caplog):
    rows = "".join(f"{label},{text}{',' * (2 - text.count(','))}\n" for text, label in CLASSES)
    assert read(save("a.csv", "v1,v2,,\n" + rows)).labels == ["billing", "delivery"]
    assert "past the last named column on line 4" in caplog.text


@pytest.fixture
def brat(save):
    for number, (text, spans) in enumerate(SPANS):
        save(f"brat/{number}.txt", text)
        lines = (f"T{n}\t{label} {a} {b}\t{text[a:b]}\n" for n, (a, b, label) in enumerate(spans))
        folder = save(f"brat/{number}.ann", "".join(lines)).parent
    return folder


def test_brat_documents_are_read_and_the_rest_is_named(brat, save, caplog):
    save("brat/0.ann", "T1\tPER 0 3;4 8\tAda Lind\nT2\tLOC 13 17\tOslo\nR1\tSaw Arg1:T1 Arg2:T2\n")
    save("brat/test.txt", SPARE)
    assert read(brat).rows == TAGGED
    assert "relations (1)" in caplog.text and "1 document without an .ann file: test.txt" in caplog.text
    assert read(brat / "0.ann").rows == TAGGED[:1]
    assert len(load_inputs(brat, DataOptions()).rows) == 4


def test_an_edited_brat_document_is_refused(brat, save):
    save("brat/0.txt", "So " + SPANS[0][0])
    with pytest.raises(AdaptError, match=r"0\.ann, line 1: the span of 'Ada Lind' points at"):
        read(brat)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", json.dumps([{"data": {"text": "a"}, "annotations": [{"id": 1}]}]), "item 1: .* not as Label Studio"),
        ("a.json", studio([]), "no row with both"),
        ("a.jsonl", jsonl([{"text": "a", "label": "b", "answer": "ignore"}]), "no finished row"),
        ("a.jsonl", jsonl([{"tokenized_text": ["a"], "ner": [[0, 1, "X"]]}]), "line 1: .* not a span of the row's 1"),
        ("a.jsonl", jsonl([{"tokenized_text": ["a", "b"], "ner": [[0, 1, "X"], [1, 1, "Y"]]}]), "overlaps"),
        ("a.json", json.dumps([{"paragraphs": [{"sentences": [{}]}]}]), "not as spaCy writes"),
        ("a.csv", "tokens,tags\n['a' ... 'z'],['B-X' ... 'O']\n", "line 2: the list was cut short"),
        ("a.yml", "nlu:\n- intent: a\n examples: b\n", "line 3: this is not valid YAML"),
        ("a.yml", "stories: []\n", "no list under `nlu`"),
        ("a.yml", "nlu:\n- intent: a\n  examples: |\n    - [b]{c}\n", "names no entity"),
        ("a.spacy", "x", "to_json"),
    ],
)
def test_a_faulty_export_is_refused_with_its_cause(save, name, content, cause):
    with pytest.raises(AdaptError, match=cause):
        read(save(name, content))


def test_rejected_rows_are_left_out_under_any_usual_label_column():
    answers = ["accept", "accept", "reject", "ignore"]
    rows = [{"text": f"text {i}", "category": "ab"[i % 2], "answer": answer} for i, answer in enumerate(answers)]
    assert read(rows).texts == ["text 0", "text 1"]
