import json
from html.parser import HTMLParser

import pytest

import adapt_hf
from tests import tiny
from tests.tagging import sentences

MARKUP = '<script>alert(1)</script> <img src=x> "$\\frac$" {{ 7 * 7 }}'
NAMES = {"billing": f"فواتير {MARKUP}", "delivery": "</table><b>late", "login": '" onclick="x'}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def report(encoder, tmp_path_factory):
    train = [{**row, "label": NAMES[row["label"]]} for row in tiny.rows(30)]
    # The same text under every label, so that some are sure to be mistakes.
    fresh = [{**row, "label": NAMES[row["label"]]} for row in tiny.rows(6, 1)]
    scored = [*fresh, *({"text": f"لم يصل الطرد {MARKUP}", "label": name} for name in NAMES.values())]
    folder = tmp_path_factory.mktemp("report")
    comparison = adapt_hf.compare(train, folder, eval=scored, model=encoder, methods="probe,auto", seeds=2, max_steps=4)
    return comparison, Page(comparison.report.read_text(encoding="utf-8"))


def test_the_verdict_comes_first_and_every_part_follows(report):
    comparison, page = report
    parts = [
        comparison.standings["auto"].sentence,
        "Training time",
        "Scores with intervals",
        "Learning curves",
        "Reliability",
        "Curvature over training",
        "δ before",
        "Most confident mistakes",
        "On the Poincaré disk",
        "Confusion matrix",
    ]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)


def test_users_text_stays_text_and_nothing_is_fetched(report):
    _, page = report
    for text in (*NAMES.values(), f"لم يصل الطرد {MARKUP}"):
        assert text in page.text
    assert not {"script", "link", "iframe", "a"} & {tag for tag, _ in page.tags}
    assert not any("onclick" in attributes for _, attributes in page.tags)
    assert {attributes["src"].partition(",")[0] for tag, attributes in page.tags if tag == "img"} == {
        "data:image/svg+xml;base64"
    }


def test_what_is_drawn_adds_up(report):
    comparison, _ = report
    run = json.loads(comparison.report.with_name("results.json").read_text(encoding="utf-8"))["runs"][1]
    right = sum(run["tallies"]["earned"])
    assert sum(count for truth, predicted, count in run["confusion"] if truth == predicted) == right
    assert sum(count for *_, count in run["confusion"]) == sum(count for count, *_ in run["reliability"]) == 9
    confidences = [mistake["confidence"] for mistake in run["mistakes"]]
    assert len(confidences) == 9 - right
    assert confidences == sorted(confidences, reverse=True)
    assert [step for step, *_ in run["curve"]] == [step for step, _ in run["curvature"]] == [0, 1, 2, 3, 4]
    assert run["curve"][-1][2] == pytest.approx(right / 9, abs=1e-6)
    assert set(run["disk"]["classes"]) == set(NAMES.values())
    assert all(x**2 + y**2 < 1 for x, y, _ in run["disk"]["rows"])


def test_an_entity_with_other_boundaries_is_not_called_unlabelled(encoder, tmp_path):
    options = {"model": encoder, "methods": "finetune", "seeds": 1, "max_steps": 1}
    comparison = adapt_hf.compare(sentences.rows(12), tmp_path, eval=sentences.rows(12, 1), **options)
    text = " ".join(Page(comparison.report.read_text(encoding="utf-8")).text.split())
    assert "is not labelled with these boundaries" in text
    assert "labelled none, predicted" not in text.partition("Most confident mistakes")[2].partition("confusions")[0]
