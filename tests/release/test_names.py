"""The release's public names still take the same arguments."""

import dataclasses
import inspect
import re
from pkgutil import resolve_name

import pytest
from transformers import PreTrainedConfig, TrainingArguments, pipeline

import adapt_hf
from adapt_hf import AdaptError, compare, fit, load
from tests.release.material import FIXTURES, missing, read, write

PINNED = read(FIXTURES / "names.json") if (FIXTURES / "names.json").exists() else {}
MOBIUS = ["exp0", "log0", "add", "scale", "matvec", "distance", "gyromidpoint"]
METHODS = {
    "adapt_hf:Run": ["predict", "evaluate"],
    "adapt_hf:AdaptTrainer": ["push_to_hub", "create_model_card"],
    "adapt_hf:BertForAdaptVIB": ["forward", "push_to_hub"],
    "adapt_hf:BertForAdaptVIBTokenClassification": ["forward", "push_to_hub"],
    "adapt_hf:Wav2Vec2ForAdaptVIB": ["forward", "push_to_hub"],
}
# Classes that are filled by keyword, so that the order of their fields is free.
BY_KEYWORD = ("Arguments", "Config")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
# Defaults that changed on purpose.
BETTER_DEFAULTS = {"adapt_hf:SSMixArguments": {"plain_steps": "None"}}


def written(name, default):
    """A literal default as it is written. Any other, and a version, is only known to exist."""
    if default is inspect.Parameter.empty or default is dataclasses.MISSING:
        return "required"
    literal = isinstance(default, bool | int | float | str | None) and not name.endswith("version")
    return repr(default) if literal else "optional"


def parameters_of(name):
    """Without a method's `self`."""
    function = resolve_name(name)
    unbound = "." in name.partition(":")[2] and inspect.isfunction(function)
    found = list(inspect.signature(function).parameters.values())[unbound:]
    return {one.name: [one.kind.name, written(one.name, one.default)] for one in found}


def own_fields(cls):
    stock = {field.name for base in (TrainingArguments, PreTrainedConfig) for field in dataclasses.fields(base)}
    return {
        field.name: written(field.name, field.default) if field.default_factory is dataclasses.MISSING else "optional"
        for field in dataclasses.fields(cls)
        if field.name not in stock or not issubclass(cls, TrainingArguments | PreTrainedConfig)
    }


def default_kept(then, now):
    return now == then or then == "required" or (then == "optional" and now != "required")


def broken_calls(then, now):
    """The parameters through which a call that worked would now fail, or mean something else."""
    kinds = {kind for kind, _ in now.values()}
    places = [name for name, (kind, _) in now.items() if kind in POSITIONAL]
    for place, (name, (kind, default)) in enumerate(then.items()):
        if kind.startswith("VAR_"):
            kept = kind in kinds
        elif name not in now:
            kept = kind == "KEYWORD_ONLY" and "VAR_KEYWORD" in kinds
        else:
            placed = kind == "KEYWORD_ONLY" or places[place : place + 1] == [name]
            kept = placed and now[name][0] in (kind, "POSITIONAL_OR_KEYWORD") and default_kept(default, now[name][1])
        if not kept:
            yield name
    for name, (kind, default) in now.items():
        if name not in then and default == "required" and not kind.startswith("VAR_"):
            yield name


@pytest.mark.parametrize("name", PINNED)
def test_a_name_imports_and_takes_what_it_took(name):
    found, pinned = resolve_name(name), PINNED[name]
    if "parameters" in pinned:
        assert list(broken_calls(pinned["parameters"], parameters_of(name))) == []
    elif "fields" in pinned:
        now = own_fields(found)
        assert missing(pinned["fields"], now) == []
        defaults = pinned["fields"] | BETTER_DEFAULTS.get(name, {})
        assert [field for field, default in defaults.items() if not default_kept(default, now[field])] == []
    else:
        assert isinstance(found, resolve_name(pinned["type"]))


def test_the_package_exports_what_it_did():
    exported = [name.removeprefix("adapt_hf:") for name in PINNED if re.fullmatch(r"adapt_hf:\w+", name)]
    assert len(exported) == 24 and missing(exported, adapt_hf.__all__) == []
    assert issubclass(AdaptError, ValueError)


@pytest.mark.parametrize(("function", "own"), [(fit, {"method": "probe"}), (compare, {"methods": "probe", "seeds": 1})])
def test_every_keyword_is_really_taken(function, own, tmp_path):
    """`**options` takes any name as far as a signature can tell."""
    pinned = PINNED[f"adapt_hf:{function.__name__}"]["parameters"]
    literals = {"None": None, "False": False, "42": 42}
    given = {name: literals.get(default) for name, (kind, default) in pinned.items() if kind == "KEYWORD_ONLY"}
    function(data="text.jsonl", output=tmp_path, **given | own | {"model": "encoder"})
    assert (tmp_path / ("config.json" if function is fit else "results.json")).is_file()


def test_a_model_opens_through_the_auto_classes():
    folder = FIXTURES / "format-1/text"
    classify, ours = pipeline("text-classification", str(folder), trust_remote_code=False), load(folder)
    assert isinstance(classify.model, adapt_hf.BertForAdaptVIB) and classify.model.curvature > 0
    assert classify("refund")[0]["score"] == pytest.approx(ours.predict(["refund"])[0]["score"], abs=1e-4)


def describe(name):
    found = resolve_name(name)
    if name.endswith(BY_KEYWORD):
        return {"fields": own_fields(found)}
    called = found.__init__ if inspect.isclass(found) else found
    if getattr(called, "__module__", "").startswith("adapt_hf"):
        return {"parameters": parameters_of(name)}
    kind = next(kind for kind in (type, str, object) if isinstance(found, kind))
    return {"type": "collections.abc:Callable" if inspect.isroutine(found) else f"builtins:{kind.__name__}"}


def save_names(target):
    names = {
        *(f"adapt_hf:{name}" for name in adapt_hf.__all__),
        *(f"adapt_hf.geometry.mobius:{name}" for name in MOBIUS),
        *(f"{owner}.{name}" for owner, names in METHODS.items() for name in names),
        "adapt_hf.cli:main",
    }
    write(target, {name: describe(name) for name in sorted(names)})


MAKERS = {"names.json": save_names}
