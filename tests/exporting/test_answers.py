"""An export answers as its source does, through `load` and through its own predict.py."""

import ast
import json
import random
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import regex
import soundfile

from adapt_hf import AdaptError, export, fit, load
from adapt_hf.exporting.folder import predict_script
from adapt_hf.runs.predicting.onnx_predictor import runner_of
from adapt_hf.runtime.exported_tokens import BATCH_TOKENS, PADDING_TOKENS, like_lengths
from adapt_hf.runtime.words import word_offsets
from tests import tiny
from tests.release.material import FIXTURES
from tests.rounding import nearly
from tests.speech import sounds
from tests.storage import kinds

WORDS = [*tiny.FILLERS, *(word for words in tiny.TOPICS.values() for word in words), "Zoë", "U.S.", "\n\n", "日本"]
HEAVY = ["torch", "datasets", "onnx", "sklearn"]


def inputs_for(kind, folder):
    rng = random.Random(0)
    if kind == "speech":
        clips = [kinds.TONE, kinds.TONE[:50], np.pad(kinds.TONE, (0, 900)), np.tile(kinds.TONE, 70)[:-1]]
        paths = [str(folder / f"{index}.wav") for index in range(len(clips))]
        for path, clip, rate in zip(paths, clips, (16000, 8000, 44100, 16000), strict=True):
            soundfile.write(path, clip + np.random.default_rng(0).normal(0, 0.01, len(clip)) * (clip != 0), rate)
        return paths
    texts = [" ".join(rng.choices(WORDS, k=count)) for count in (1, 2, 3, 3, 9, 30, 40, 41, 42, 43, 90, 300)]
    texts += ["", "late [SEP] parcel", "my " * 62, "my " * 63]
    return list(zip(texts, rng.sample(texts, len(texts)), strict=True)) if kind == "pair" else texts


def script_of(folder):
    return runpy.run_path(str(folder / "predict.py"))["Model"]()


def assert_same_answers(model, exported, inputs):
    expected = nearly(load(model).predict(inputs))
    assert load(exported).predict(inputs) == expected
    assert script_of(exported).predict(inputs) == expected


def without(modules, code, *arguments, **options):
    blocked = f"import sys; sys.modules.update(dict.fromkeys({modules})); {code}"
    command = [sys.executable, "-c", blocked, *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, encoding="utf-8", **options)


@pytest.mark.parametrize("kind", ["text", "pair", "tagging", "speech"])
def test_answers_and_scores_are_the_sources(made, kind, tmp_path):
    one = made(kind)
    assert_same_answers(one.model, one.export, inputs_for(kind, tmp_path))
    assert load(one.export).evaluate(one.data, allow_seen=True) == nearly(
        load(one.model).evaluate(one.data, allow_seen=True), 1e-3
    )


@pytest.mark.parametrize("kind", ["text", "pair"])
def test_an_empty_text_has_no_answer(made, kind):
    inputs = [("", "late"), ("late", " \n"), ("late", "card")] if kind == "pair" else ["", " \n", "late"]
    for model in (load(made(kind).export), script_of(made(kind).export)):
        *empty, real = model.predict(inputs, min_score=0.01)
        assert [(one["label"], one["score"], *set(one["scores"].values())) for one in empty] == [(None,) * 3] * 2
        assert real["label"] and real.keys() == empty[0].keys()


def test_several_fields_are_joined_as_in_training(made, tmp_path):
    one = made("joined")
    rows = [{"subject": "late", "body": "my card"}, {"Subject": "locked", "body": "card", "id": 7}]
    rows += [{"subject": "", "body": "reset"}, {"subject": " ", "body": ""}]
    expected = [
        {**answer, "input": None} for answer in load(one.model).predict(["late\nmy card", "locked\ncard", "reset", ""])
    ]
    assert [{**answer, "input": None} for answer in script_of(one.export).predict(rows)] == nearly(expected)
    assert_same_answers(one.model, one.export, rows[::2])
    assert_same_answers(one.model, one.export, ["late\nmy card"])
    assert "`subject`, `body`, joined" in (one.export / "README.md").read_text()


def test_given_words_are_tagged(made):
    rows = [{"tokens": row["tokens"]} for row in kinds.tagged_rows()]
    assert_same_answers(made("tagging").model, made("tagging").export, rows)
    assert any(answer["entities"] for answer in script_of(made("tagging").export).predict(rows))


@pytest.mark.parametrize("limit", ["score", "familiarity"])
def test_abstaining(made, limit):
    one, texts = made("text"), [*filter(None, inputs_for("text", None)), *(row["text"] for row in tiny.rows())]
    values = sorted(answer[limit] for answer in load(one.model).predict(texts))
    widest = np.diff(values).argmax()
    options = {f"min_{limit}": (values[widest] + values[widest + 1]) / 2}
    expected = [answer["label"] for answer in load(one.model).predict(texts, **options)]
    assert None in expected and any(expected)
    for model in (load(one.export), script_of(one.export)):
        assert [answer["label"] for answer in model.predict(texts, **options)] == expected


def test_the_graph_takes_rows_of_any_lengths_in_one_batch(made):
    """As another runtime gives them."""
    model, texts = script_of(made("text").export), list(filter(None, inputs_for("text", None)))
    batch = tiny.tokenizer()(texts, padding=True, return_tensors="np", return_token_type_ids=False)
    expected = [{**answer, "input": None} for answer in model.predict(texts)]
    assert [{**answer, "input": None} for answer in model.answers_of(model.run(dict(batch)))] == nearly(expected)


def test_the_script_needs_no_adapt_hf(made):
    one, texts = made("text"), ["late parcel", "Zoë is locked"]
    code = "import runpy; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    done = without(
        [*HEAVY, "adapt_hf", "transformers", "regex", "soundfile"],
        code,
        one.export / "predict.py",
        input="\r\n".join(texts),
    )
    assert list(map(json.loads, done.stdout.splitlines())) == nearly(load(one.model).predict(texts))


def test_the_commands_import_no_torch(tmp_path):
    (data := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, tiny.rows())))
    code = "from adapt_hf.cli import main; [main([command, *sys.argv[1:]]) for command in ('predict', 'evaluate')]"
    done = without(
        [],
        f"{code}; assert not (heavy := sys.modules.keys() & {HEAVY}), heavy",
        Path(__file__).parent / "fixtures/format-1/text",
        data,
    )
    assert done.returncode == 0, done.stderr
    assert '"scores"' in done.stdout and "accuracy" in done.stdout


@pytest.mark.parametrize("words", [("predict", "--text"), ("export", "--output")], ids=lambda words: words[0])
def test_without_the_extra_one_message_gives_the_command(made, words, tmp_path):
    code = "from adapt_hf.cli import main; sys.exit(main(sys.argv[1:]))"
    done = without(["onnxruntime", "onnxscript"], code, words[0], made("text").export, words[1], tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "pip install '.[onnx]'" in done.stderr


def test_cut_rows_are_told(made, caplog):
    pairs = [("late", "parcel"), ("late " * 70, "parcel")]
    script_of(made("pair").export).predict(pairs)
    load(made("pair").export).predict(pairs)
    assert "64 tokens: input 2." in caplog.messages[-2] and "1 of 2 rows were cut" in caplog.messages[-1]


@pytest.mark.parametrize(
    ("kind", "inputs", "message"),
    [
        ("text", "late", "list of inputs"),
        ("text", [3], "needs a string"),
        ("text", [("a", "b")], "has 2 parts"),
        ("text", [{"text": "a", "text_pair": "b"}], "not a pair"),
        ("text", ["a" * 1_000_001], "1,000,000 characters"),
        ("pair", ["late"], "text and text_pair"),
        ("tagging", [{"tokens": "late"}], "list of words"),
    ],
)
def test_the_module_refuses_wrong_inputs(made, kind, inputs, message):
    with pytest.raises(ValueError, match=message):
        script_of(made(kind).export).predict(inputs)


def test_bf16_is_refused(made):
    with pytest.raises(AdaptError, match="precision is fixed"):
        load(made("text").export, bf16=True)


@pytest.mark.parametrize("task", ["text", "tagging", "speech"])
def test_the_joined_files_share_no_name_and_need_few_libraries(task):
    body = ast.parse(predict_script(runner_of(task))).body
    names = Counter(node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef))
    targets = (target for node in body if isinstance(node, ast.Assign) for target in node.targets)
    names.update(name.id for target in targets for name in ast.walk(target) if isinstance(name, ast.Name))
    assert max(names.values()) == 1
    needed = {alias.name for node in body if isinstance(node, ast.Import) for alias in node.names}
    needed |= {node.module for node in body if isinstance(node, ast.ImportFrom)}
    own = {"soundfile", "soxr"} if task == "speech" else {"tokenizers"}
    assert {name.split(".")[0] for name in needed} - sys.stdlib_module_names == {"numpy", "onnxruntime", *own}


def test_words_are_those_that_unicode_clusters_give():
    """The models of earlier releases were trained on the words of this pattern."""
    unspaced = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
    blank = r"[\s\p{Cc}\p{Default_Ignorable_Code_Point}]"
    word = regex.compile(rf"(?:(?=[\p{{L}}\p{{N}}])(?!{unspaced})\X)++|\p{{RI}}{{2}}|(?!{blank})\X")
    pieces = [
        *"aZ9é_.,$ \t\n\u00a0\u00ad\u200b\u0301\ufe0f日のカーب½😀❤",
        "น้ำ",
        "हिन्दी",
        "👩\u200d🚀",
        "👍🏽",
        "🇫🇷",
        "ာ",
    ]
    pieces += ["ខ្មែរ", "မင်္ဂလာ", "བོད་", "ｶﾞ"]
    rng = random.Random(0)
    for text in ("".join(rng.choices(pieces, k=6)) for _ in range(3000)):
        assert word_offsets(text) == [found.span() for found in word.finditer(text)], ascii(text)


def test_batches_hold_every_row_once_with_little_padding():
    lengths = random.Random(0).choices([*range(30), 700], k=500)
    batches = list(like_lengths(lengths))
    assert sorted(index for batch in batches for index in batch) == list(range(500))
    for own in ([lengths[index] for index in batch] for batch in batches):
        assert own[0] == max(own) and own[0] * len(own) - sum(own) <= PADDING_TOKENS
        assert len(own) == 1 or own[0] * len(own) <= BATCH_TOKENS


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*(f"format-1/{name}" for name in (*kinds.KINDS, "stock")), "format-2/multilabel", "format-2/regression"]
)
def test_models_of_earlier_releases(name, tmp_path):
    export(FIXTURES / name, tmp_path / "export")
    assert_same_answers(FIXTURES / name, tmp_path / "export", inputs_for(Path(name).name, tmp_path))


OTHER_MODELS = [
    ("text", "mpnet", {"method": "adapt-vib-paper"}),
    ("text", "distilbert", {"method": "probe", "pooling": "max"}),
    ("text", "modernbert", {"method": "vib"}),  # its first token, untrained, is the same for every row
    ("pair", "deberta-v2", {"method": "finetune"}),
    ("tagging", "roberta", {"method": "finetune"}),
    ("speech", "wav2vec2", {"method": "finetune"}),
    ("speech", "whisper", {"method": "finetune"}),
    ("speech", "wavlm", {}),
]


@pytest.mark.parametrize(
    ("kind", "family", "options"),
    [
        ("text", "mpnet", {"prompt": "help "}),
        ("tagging", "roberta", {}),
        *(pytest.param(*case, marks=pytest.mark.slow) for case in OTHER_MODELS),
    ],
)
def test_other_encoders_and_heads(kind, family, options, tmp_path):
    data = kinds.data_and_encoder(kind, tmp_path)[0]
    encoder = (sounds if kind == "speech" else tiny).save_encoder(tmp_path / family, family)
    fit(data, tmp_path / "model", model=encoder, max_steps=3, **options)
    export(tmp_path / "model", tmp_path / "export")
    assert_same_answers(tmp_path / "model", tmp_path / "export", inputs_for(kind, tmp_path))
    assert export(tmp_path / "model", tmp_path / "int8", int8=True).check.mean_change < 0.02
