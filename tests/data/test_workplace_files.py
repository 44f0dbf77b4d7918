"""Nested records, labels in several columns, and mail."""

import gzip
import json
from email.message import EmailMessage

import pandas as pd
import pytest

from adapt_hf.data.limits import MAX_DEPTH
from adapt_hf.data.pool import read_pool
from adapt_hf.data.sources import load_evaluation, load_inputs
from adapt_hf.data.splits import read_as_in_training, read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.errors import AdaptError
from adapt_hf.inspecting.rows import inspect_data

TICKETS = [
    ("Double charge", "My card was charged twice.", ["billing", "urgent"]),
    ("Où est le colis", "It has been nine days, café!", ["post"]),
    ("High bill", "The bill is too high for me.", ["billing"]),
    ("Wet box", "It was left in the rain.", ["post", "urgent"]),
]
JOINED = [f"{title}\n{body}" for title, body, _ in TICKETS]
BODIES = [body for _, body, _ in TICKETS]
SEVERAL = [labels for *_, labels in TICKETS]
ONE = [labels[0] for labels in SEVERAL]


def read(data, **options):
    examples = read_splits(data, DataOptions(**options)).train
    return examples.texts, examples.column("label")


def each(shape):
    return [shape(*ticket) for ticket in TICKETS]


def named(labels):
    return [{"id": 1, "name": name, "description": "Something is not working here"} for name in labels]


def rich(text):
    words = [{"type": "text", "text": text[:5]}, {"type": "text", "text": text[5:]}]
    return {"type": "doc", "content": [{"type": "paragraph", "content": words}]}


def turns(role, content, *said):
    return [{role: who, content: text} for who, text in said]


def argilla(body, responses):
    return {"fields": {"text": body}, "suggestions": {"topic": {"value": "wrong"}}, "responses": responses}


def response(value, status="submitted"):
    return {"value": value, "user_id": "u", "status": status}


SHAPES = {
    "github": (
        lambda t, b, own: {"title": t, "labels": named(own), "milestone": {"title": "v", "description": b}, "body": b},
        (JOINED, SEVERAL),
    ),
    "github graphql": (lambda t, b, own: {"title": t, "body": b, "labels": {"nodes": named(own)}}, (JOINED, SEVERAL)),
    "jira": (
        lambda t, b, own: {
            "key": "A",
            "fields": {"summary": t, "description": rich(b), "labels": own, "x": {"text": t}},
        },
        (JOINED, SEVERAL),
    ),
    "intercom": (
        lambda t, b, own: {"title": None, "source": {"subject": t, "bodyText": b}, "tags": {"tags": named(own)}},
        (JOINED, SEVERAL),
    ),
    "outlook": (
        lambda t, b, own: {"subject": t, "body": {"contentType": "text", "content": b}, "categories": own},
        (JOINED, SEVERAL),
    ),
    "deep": (lambda t, b, own: {"a": {"b": {"text": b}}, "meta": {"category": {"name": own[0]}}}, (BODIES, ONE)),
    "own names": (lambda t, b, own: {"id": "r", "fields": {"Complaint": b, "Team": own[0]}}, (BODIES, ONE)),
    "argilla": (
        lambda t, b, own: argilla(b, {"topic": [response(own[0]), response("wrong", "draft")]}),
        (BODIES, ONE),
    ),
    "argilla multi-label": (
        lambda t, b, own: argilla(b, {"topic": [response(own), response(own[::-1])]}),
        (BODIES, SEVERAL),
    ),
    "argilla flat": (
        lambda t, b, own: {
            "text": b,
            "label.suggestion": "wrong",
            "label.responses": ["wrong", own[0]],
            "label.responses.status": ["discarded", "submitted"],
        },
        (BODIES, ONE),
    ),
    "argilla 1": (lambda t, b, own: {"text": b, "label": [response(own[0])], "label-suggestion": "x"}, (BODIES, ONE)),
    "openai": (
        lambda t, b, own: {
            "messages": turns("role", "content", ("system", "Sort it."), ("user", [{"text": b}]), ("assistant", own[0]))
        },
        (BODIES, ONE),
    ),
    "sharegpt": (
        lambda t, b, own: {
            "conversations": turns("from", "value", ("human", b), ("gpt", json.dumps({"team": own[0]})))
        },
        (BODIES, ONE),
    ),
}


@pytest.mark.parametrize("form", ["list", "jsonl", "wrapped", "csv", "normalized"])
@pytest.mark.parametrize("name", SHAPES)
def test_nested_records_need_no_options(save, name, form):
    shape, expected = SHAPES[name]
    data = rows = each(shape)
    if form == "jsonl":
        data = save("a.jsonl", "\n".join(map(json.dumps, rows)))
    elif form == "wrapped":
        data = save("a.json", json.dumps({"data": {"count": 4, "found": rows}}))
    elif form == "csv":
        data = save("a.csv", pd.DataFrame(rows).to_csv(index=False))
    elif form == "normalized":
        data = pd.json_normalize(rows, max_level=1 if name == "jira" else 0 if name.startswith(("deep", "git")) else 9)
    assert read(data) == expected
    assert read_pool(data, DataOptions()).texts == expected[0]


@pytest.mark.parametrize(
    "write",
    [
        lambda rows: "\n".join(json.dumps(row, indent=2) for row in rows),
        lambda rows: json.dumps(rows[:3]) + json.dumps(rows[3:]),
        lambda rows: f"{json.dumps(rows[:3])}\n{json.dumps(rows[3:])}\n[]\n",
        lambda rows: json.dumps([rows[:2], rows[2:]]),
    ],
    ids=["jq", "pages", "a page a line", "an array of pages"],
)
def test_json_values_may_follow_one_another(save, write):
    assert read(save("a.json", write(each(SHAPES["github"][0])))) == (JOINED, SEVERAL)


def test_a_nested_title_is_shown_before_its_body():
    assert load_inputs(each(SHAPES["jira"][0]), DataOptions()).columns[-2:] == ["fields.summary", "fields.description"]


def test_a_comma_with_no_space_joins_labels():
    assert read(each(lambda t, b, own: {"text": b, "Q1": ",".join(own)})) == (BODIES, SEVERAL)


def test_options_take_paths_and_the_model_finds_them_again(caplog):
    rows = each(lambda t, b, own: {"f": {"Asked": t, "notes": [{"said": b}], "parts": named(own), "reply": "Re: " + b}})
    options = DataOptions(text_column="f.asked,f.notes.said", label_column="f.parts.name")
    splits = read_splits(rows, options)
    assert (splits.train.texts, splits.train.column("label")) == (JOINED, SEVERAL)
    assert "not the text in 'f.reply'" in caplog.text
    for load, labelled in ((load_inputs, False), (load_evaluation, True)):
        table = load(rows, DataOptions())
        again = read_as_in_training(splits.reader, table, DataOptions(), splits.train.columns, "text", labelled)
        assert again.texts == JOINED
    assert read_pool(rows, DataOptions(), splits.train).texts == JOINED
    with pytest.raises(AdaptError, match=r"no column 'f\.askt'.*'f\.Asked'"):
        read(rows, text_column="f.askt")


def test_only_submitted_and_agreed_responses_count(caplog):
    answers = [[response("a")], [response("a", "draft")], [response("a"), response("b")], []]
    rows = [
        argilla(body, {"topic": own, "note": [response("fine")]}) for body, own in zip(BODIES, answers, strict=True)
    ]
    assert read(rows) == read(rows, label_column="responses.topic.value") == (BODIES[:1], ["a"])
    assert "whose annotators disagree: row 2" in caplog.text
    with pytest.raises(AdaptError, match="guesses"):
        read(rows, label_column="suggestions.topic.value")
    with pytest.raises(AdaptError, match="looks unlabelled"):
        read(each(lambda t, b, own: {"text": b, "label.suggestion": own[0]}))


def test_nesting_has_a_limit():
    row = {"text": "deep"}
    for _ in range(MAX_DEPTH - 1):
        row = {"a": row}
    assert read_pool([row], DataOptions()).texts == ["deep"]
    with pytest.raises(AdaptError, match=f"row 0.*limit of {MAX_DEPTH} levels"):
        read([{"a": row}])


@pytest.mark.parametrize("names", [("billing", "post"), ("question", "train")])
def test_each_key_may_be_a_class(save, names):
    by_class = {names[0]: BODIES[:2], names[1]: BODIES[2:]}
    expected = BODIES, [names[0]] * 2 + [names[1]] * 2
    assert read(by_class) == read(save("a.json", json.dumps(by_class))) == expected
    listed = {"intents": [{"tag": name, "patterns": texts} for name, texts in by_class.items()]}
    for document in (listed, {"classes": by_class}):
        assert read(save("b.json", json.dumps(document))) == expected
    assert read({"message": BODIES, "team": ONE}) == (BODIES, ONE)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("Labels,Labels", {}),
        ("Labels,Labels.1", {}),
        ("Component/s,Component/s", {"label_column": "component/s"}),
        ("tag_1,tag_2", {}),
        ("first,second", {"label_column": ["first", "second"]}),
    ],
)
def test_labels_in_several_columns(save, caplog, header, options):
    lines = each(lambda t, b, own: f'{t},"{b}",{",".join([*own, ""][:2])},,,,,low')
    path = save("a.csv", "\n".join([f"Summary,Description,{header},Log,Log,Watch,Watch,Priority", *lines]))
    assert read(path, **options) == (JOINED, SEVERAL)
    assert caplog.text.count("more than one column") == 1


def test_check_boxes_of_a_survey_are_one_question(save):
    lines = each(
        lambda t, b, own: f'1,{",".join(name * (name in own) for name in ("billing", "post", "urgent"))},"{b}"'
    )
    path = save("a.csv", "\n".join(["Respondent ID,Area,,,Why?", ",billing,post,urgent,Open-Ended Response", *lines]))
    assert read(path, text_column="Why?", label_column="Area") == (BODIES, SEVERAL)


def test_one_tick_a_row_may_be_one_class(caplog):
    rows = each(lambda t, b, own: {"text": b, "billing": int(own[0] == "billing"), "post": int(own[0] == "post")})
    assert read(rows, task="text") == (BODIES, ONE)
    assert read(rows)[1] == [[name] for name in ONE]
    assert caplog.text.count("--task text") == 1
    with pytest.raises(AdaptError, match=r"row 4.*several labels"):
        read([*rows, {"text": "Both", "billing": 1, "post": 1}], task="text")


def test_an_empty_column_of_tags_is_not_the_labels():
    assert read(each(lambda t, b, own: {"text": b, "tags": [], "team": own[0]})) == (BODIES, ONE)
    with pytest.raises(AdaptError, match="--label-column"):
        read(each(lambda t, b, own: {"text": b, "labels": [], "team": own[0]}))


def message(subject, body, kind):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "ann@example.com", subject
    html = f"<html><head><title>x</title><style>p {{}}</style></head><![if !x]><p>{body.replace(' ', '&nbsp;')}</p>"
    if kind == "html":
        mail.set_content(html, "html", cte="base64")
    else:
        mail.set_content(body, charset="latin-1", cte="quoted-printable")
    if kind == "parts":
        mail.add_alternative(html, "html")
        mail.add_attachment("Not the body", filename="log.txt")
    return mail.as_bytes()


@pytest.mark.parametrize("kind", ["plain", "html", "parts"])
@pytest.mark.parametrize(
    "layout",
    ["{label}.mbox", "{label}.mbox.gz", "{label}.mbox/mbox", "{label}", "{label}/{n}.eml", ".{label}/cur/{n}.x:2,S"],
)
def test_each_mailbox_or_folder_of_mail_is_a_class(tmp_path, save, layout, kind):
    files = {}
    for n, (subject, body, labels) in enumerate(TICKETS):
        envelope = b"" if "{n}" in layout else b"From - Sat Feb  1 09:00:00 2025\n"
        name = layout.format(label=labels[0], n=n)
        files[name] = files.get(name, b"") + envelope + message(subject, body, kind) + b"\n"
    for name, content in files.items():
        save(name, gzip.compress(content) if name.endswith(".gz") else content.replace(b"\n", b"\r\n"))
    assert sorted(zip(*read(tmp_path), strict=True)) == sorted(zip(JOINED, ONE, strict=True))


def test_a_mailbox_has_a_row_for_each_message(save):
    head = "From a@example.com Sat Feb  1 09:00:00 2025\nFrom: <<\nDate: never\nSubject: Café\n\n"
    path = save("Inbox.mbox", f"{head}Hello\n\n>From here\nFrom there\n\n{head}")
    assert read_pool(path, DataOptions()).texts == ["Café\nHello\n\nFrom here\nFrom there", "Café"]
    with pytest.raises(AdaptError, match="suggest"):
        read(path)


def test_a_body_that_declares_no_encoding_is_never_garbled_silently(save, caplog):
    path = save("a.eml", "From: a@example.com\nSubject: Hello\n\nCafé".encode("cp1252"))
    assert read_pool(path, DataOptions(encoding="cp1252")).texts == ["Hello\nCafé"]
    assert read_pool(path, DataOptions()).texts == ["Hello\nCaf\ufffd"]
    assert caplog.text.count("a broken character") == 1


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.csv", pd.DataFrame(each(lambda t, b, own: {"subject": t, "body": b})).to_csv(), ["subject", "body"]),
        ("b.csv", pd.DataFrame({"text": JOINED, "status": ONE, "via": ONE}).to_csv(), ["text"]),
        ("a.txt", "\n".join(BODIES), ["text"]),
    ],
    ids=["tickets", "other columns", "lines"],
)
def test_inspect_takes_a_pool(save, name, content, columns):
    report = inspect_data(save(name, content), DataOptions())
    assert (report["trains_as"], report["rows"], report["columns"]) == (None, 4, {"text": columns})
    assert report["first_rows"][0] == {"text": (BODIES if name == "a.txt" else JOINED)[0]}
