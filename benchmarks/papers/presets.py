"""Every table and figure of both papers: its methods, settings, printed scores and claims."""

from dataclasses import dataclass, field
from typing import Any

# Stands for the unlabelled validation texts beside a set's test split.
TARGET_TEXTS = "the target language"
# Not an option of `fit`: the modules of the encoder that `adapt` moves onto the ball.
ADAPTED = "adapted"

Claim = tuple[str, str | None]


@dataclass(frozen=True)
class Arm:
    """A method with options."""

    method: str
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    """One result of a paper.

    Attributes:
        claims: An arm, and the arm that it is said to beat (or `None`, for a claim about one arm). A label that is
            not in `arms` is a method's name.
        measure: What the claims are about, as `measures.MEASURES` names it.
        sets: The paper's sets, with the figures that it prints under `columns`.
        reduced: The sets of the reduced scale, with the claims that are tested on each.
        gaps: The paper's gaps that do not follow from `sets`.
        targets: For counting epochs, the paper's target score on a set.
    """

    title: str
    says: str
    settings: dict[str, Any]
    claims: list[Claim]
    sets: dict[str, tuple[float | None, ...]]
    columns: tuple[str, ...] = ()
    arms: dict[str, Arm] = field(default_factory=dict)
    measure: str = "score"
    reduced: dict[str, list[Claim]] = field(default_factory=dict)
    gaps: dict[Claim, float] = field(default_factory=dict)
    targets: dict[str, float] = field(default_factory=dict)
    differs: str = ""

    def printed_gap(self, claim: Claim, name: str | None) -> float | None:
        """On the paper's set of that name. Our heads are held against the gaps of their printed namesakes."""
        figures = dict(zip(self.columns, self.sets.get(name, ()), strict=False))
        ours, other = (figures.get(label) or figures.get(f"{label}-paper") for label in claim)
        return self.gaps.get(claim, ours - other if ours and other and self.measure == "score" else None)


def _settings(rate: float, batch: int, **more: Any) -> dict[str, Any]:
    """The papers train every weight at one rate."""
    rates = {"learning_rate": rate, "head_learning_rate": rate}
    return {**rates, "per_device_train_batch_size": batch, "warmup_steps": 0, "freeze": "none", **more}


VIB = _settings(2e-5, 8, num_train_epochs=10)
SSMIX = _settings(5e-5, 32, max_steps=200_000, max_length=128, weight_decay=1e-4)
CIAUG = _settings(2e-5, 8, num_train_epochs=10, weight_decay=0.01, adam_epsilon=1e-6)


def _over(against: str, *arms: str) -> list[Claim]:
    return [(arm, against) for arm in arms]


def _beats(arm: str, *others: str) -> list[Claim]:
    return [(arm, other) for other in others]


PRINTED_LADDER = ("finetune", "vib-paper", "hvib-paper", "hvib-c-paper", "adapt-vib-paper")
LADDER_CLAIMS = [
    ("vib-paper", "finetune"),
    *_over("vib-paper", "hvib-paper", "hvib-c-paper", "adapt-vib-paper"),
    ("vib", "finetune"),
    *_over("vib", "hvib", "hvib-c", "adapt-vib"),
]
# The stock head needs an encoder that trains, so over a frozen one a linear classifier takes its place.
FROZEN_LADDER = [(arm, "probe" if other == "finetune" else other) for arm, other in LADDER_CLAIMS]
BOTH_HEADS: list[Claim] = [("adapt-vib-paper", None), ("adapt-vib", None)]
SSMIX_CLAIMS = [("ssmix", "finetune"), *_over("ssmix", "hsmix", "hsmix-c", "adapt-ssmix")]
ABLATIONS = [*_beats("ciaug", "euc-ciaug-nt", "ciaug-nt", "euc-ciaug"), ("ciaug-nt", "euc-ciaug-nt")]
AGAINST_VIB = [*_over("vib-paper", "hvib-paper", "adapt-vib-paper"), *_over("vib", "hvib", "adapt-vib")]

SWEEP = {
    f"β {beta:.0e}, width {width}": Arm("adapt-vib-paper", {"beta": beta, "bottleneck_size": width})
    for beta in (1e-4, 1e-5, 1e-6)
    for width in (12, 18, 24, 36, 48, 72, 96, 144, 192, 288, 384)
    if (beta, width) != (1e-5, 384)
}
SMALL_SWEEP = [f"β 1e-05, width {width}" for width in (12, 48, 192)] + [f"β 1e-0{n}, width 384" for n in (4, 6)]
LAYER_SETS = {
    "layers " + ", ".join(map(str, layers)): Arm("ciaug", {"mix_layers": layers})
    for layers in ([3, 4], [1, 2], [6, 7, 9], [7, 9, 12])
}
ALPHAS = {f"α {alpha}": Arm("ciaug", {"curriculum_step": alpha}) for alpha in (0.02, 0.3, 0.9)}
MIXED_DISTANCES = {
    "Euclidean τs": Arm("ciaug", {"diversity_distance": "euclidean"}),
    "Euclidean τc": Arm("ciaug", {"curriculum_distance": "euclidean"}),
}
PRINTED_FORMS = {
    "equations 16 and 18": Arm("adapt-ssmix", {"printed_form": True}),
    "absolute thresholds": Arm("ciaug", {"thresholds": "absolute"}),
}
DEPARTURES: list[Claim] = [(arm.method, label) for label, arm in PRINTED_FORMS.items()]

# Most important first: a run that is stopped by the clock has done these.
TABLES = {
    "vib-text": Table(
        "ADAPT table 2: the VIB ladder on text",
        "A bottleneck beats fine-tuning, and each hyperbolic rung beats the Euclidean bottleneck.",
        VIB,
        LADDER_CLAIMS,
        columns=PRINTED_LADDER,
        sets={
            "xnli-hi-600": (40.22, 41.13, 43.34, 44.21, 45.34),
            "xnli-tr-600": (40.65, 41.67, 43.95, 44.01, 44.69),
            "xnli-en-600": (43.29, 46.68, 48.57, 50.19, 50.45),
            "xnli-zh-600": (42.32, 46.03, 47.10, 46.22, 51.35),
            "xnli-ru-600": (41.55, 45.10, 47.88, 45.12, 46.72),
            "xnli-es-600": (52.15, 55.18, 55.97, 55.61, 56.81),
            "conll": (92.80, 94.51, 94.55, 94.68, 94.92),
        },
        reduced={
            "xnli-en-small": _beats("adapt-vib", "vib", "finetune"),
            **dict.fromkeys(("xnli-en-frozen", "conll-frozen"), FROZEN_LADDER),
        },
        differs="The `-paper` heads are the printed ones. The others are ours, which also start from class prototypes, "
        "so their gap to `finetune` is not the bottleneck's alone. On frozen CoNLL the printed hyperbolic heads lag, "
        "as the ball's edge bounds their codes and slows them down. Given 40 epochs, `hvib-paper` reached an F1 of 72 "
        "on validation rows. On frozen XNLI it is our heads that lag, with `probe`: they have no hidden layer.",
    ),
    "ciaug": Table(
        "CIAug table 1: the baselines",
        "CIAug beats fine-tuning and the plain mixups.",
        CIAUG,
        _beats("ciaug", "finetune", "wordmix", "sentmix", "hypmix"),
        columns=("finetune", "wordmix", "sentmix", "hypmix", "ciaug"),
        sets={
            "sst2": (90.32, 91.34, 91.21, 56.31, 92.93),
            "trec-fine": (90.16, 87.13, 87.89, 11.70, 92.80),
            "trec": (97.52, 96.10, 96.59, 25.80, 98.20),
            "cola": (84.91, 84.95, 85.15, 69.31, 95.32),
            "ttc": (91.30, 90.18, 91.15, 23.66, 91.50),
            "ahs": (70.25, 72.20, 71.70, 54.14, 74.14),
            "rte": (65.56, 67.50, 62.81, 46.42, 68.23),
            "mrpc": (86.37, 85.78, 85.29, 68.38, 87.01),
            "conll": (85.35, 86.29, 85.94, 76.77, 86.85),
            "conll-de": (90.91, 91.73, 91.86, 80.36, 92.64),
        },
        reduced={
            "trec-500": _beats("ciaug", "finetune", "tmix"),
            "trec-200": _beats("ciaug", "finetune", "wordmix", "sentmix", "hypmix"),
            "conll-200": _beats("ciaug", "finetune"),
        },
        gaps={("ciaug", "tmix"): 1.6},
        differs="The paper does not say how its F1 is averaged. We give accuracy, which is micro F1, or entity F1. It "
        "has no figure for `tmix`, so we take its gap to the best of its plain mixups.",
    ),
    "ssmix": Table(
        "ADAPT table 4: the SSMix ladder",
        "Span mixup beats fine-tuning, and hyperbolic saliency beats Euclidean saliency.",
        SSMIX,
        SSMIX_CLAIMS,
        columns=("finetune", "ssmix", "hsmix", "adapt-ssmix"),
        sets={
            "rte": (62.20, 67.73, None, 68.23),
            "mrpc": (86.60, 86.72, 87.06, 88.01),
            "xnli-ar": (63.91, 65.42, None, 66.10),
            "xnli-de": (68.72, 70.11, None, 73.13),
            "xnli-zh": (65.21, 67.81, None, 69.12),
            "xnli-sw": (55.87, 57.59, None, 58.71),
        },
        reduced={"mrpc-200": SSMIX_CLAIMS},
        differs="Our copy of this table lacks most `hsmix` figures and two headings, which we take to be ar and de, "
        "as in table 5.",
    ),
    "ciaug-ablation": Table(
        "CIAug table 2: distance and trained weights",
        "Hyperbolic distance beats Euclidean distance, and a trained matrix beats a fixed one.",
        CIAUG,
        ABLATIONS,
        reduced={"trec-200": ABLATIONS},
        columns=("euc-ciaug-nt", "ciaug-nt", "euc-ciaug", "ciaug"),
        sets={
            "sst2": (91.17, 92.67, 91.71, 92.93),
            "trec-fine": (92.10, 93.00, 92.40, 92.80),
            "trec": (97.50, 97.80, 97.61, 98.20),
            "cola": (87.76, 91.92, 92.55, 95.32),
            "ttc": (90.87, 91.33, 91.00, 91.50),
            "ahs": (67.42, 72.57, 70.42, 74.14),
            "rte": (64.62, 68.95, 62.09, 68.23),
            "mrpc": (84.55, 85.04, 84.31, 87.00),
            "conll": (85.49, 86.77, 86.63, 86.85),
            "conll-de": (91.05, 92.32, 91.91, 92.64),
        },
    ),
    "vib-speech": Table(
        "ADAPT table 3: the VIB ladder on speech",
        "The same ladder holds for speech, with larger gaps.",
        VIB,
        LADDER_CLAIMS,
        columns=PRINTED_LADDER,
        sets={
            "shemo": (59.20, 51.00, 60.40, 60.50, 63.40),
            "urdu": (81.25, 90.00, 90.42, 82.50, 92.50),
            "emovo": (29.66, 37.28, 41.52, 42.55, 54.23),
        },
        reduced=dict.fromkeys(("urdu-frozen", "urdu-unheard"), FROZEN_LADDER),
        differs="The printed heads pool the last layer, and the others the middle layers. That is the whole gap "
        "between them: wav2vec2-base-960h ends in letters, and on its middle layers `vib-paper` scored 90 in one run. "
        "Urdu SER's speakers are in both splits and nearly give the label away, so every head does far worse on "
        "unheard speakers. ShEMO's clips are used whole, where the paper crops them to two seconds.",
    ),
    "ciaug-convergence": Table(
        "CIAug figure 2: epochs to a target score",
        "CIAug reaches a score three times as quickly as mixup, and sooner than its own ablations.",
        CIAUG,
        _beats("ciaug", "tmix", "ciaug-nc", "ciaug-nt"),
        measure="epochs",
        sets={"ahs": ()},
        targets={"ahs": 0.72},
        reduced={"trec-500": _beats("ciaug", "tmix"), "trec-200": _beats("ciaug", "ciaug-nc", "ciaug-nt")},
        gaps={("ciaug", "tmix"): -66.7},
    ),
    "ciaug-robustness": Table(
        "CIAug table 4: swapped synonyms",
        "With a tenth of the words swapped for WordNet synonyms, CIAug scores higher than mixup.",
        CIAUG,
        _over("tmix", "ciaug-nt", "ciaug"),
        measure="perturbed",
        columns=("tmix", "ciaug-nt", "ciaug"),
        sets={"rte": (55.95, 66.06, 64.62)},
        reduced={"trec-500": _beats("ciaug", "tmix", "finetune")},
        gaps={("ciaug", "tmix"): 8.7},
        differs="The swaps are those of `evaluate --perturb synonyms`; the paper's are NLPAug's. Its clean scores "
        "are 65.56, 68.95 and 68.23.",
    ),
    "vib-epochs": Table(
        "ADAPT figure 3: epochs to a target score",
        "The hyperbolic bottlenecks reach a score in fewer epochs than the Euclidean one.",
        VIB,
        AGAINST_VIB,
        measure="epochs",
        sets={"xnli-zh-600": (), "xnli-de-600": ()},
        targets={"xnli-zh-600": 0.42, "xnli-de-600": 0.45},
        reduced={"xnli-de-frozen": AGAINST_VIB[:2]},
    ),
    "vib-time": Table(
        "ADAPT table 6: seconds a step",
        "A hyperbolic step takes at most about 5% longer than a Euclidean one.",
        VIB,
        [*_over("vib-paper", *PRINTED_LADDER[2:]), *_over("vib", "hvib", "hvib-c", "adapt-vib")],
        measure="step time",
        columns=PRINTED_LADDER[1:],
        sets={
            "xnli-hi-600": (0.447, 0.452, 0.448, 0.461),
            "xnli-tr-600": (0.452, 0.448, 0.456, 0.459),
            "urdu": (2.711, 2.525, 2.800, 2.850),
        },
        reduced={"xnli-tr-timed": _over("vib-paper", *PRINTED_LADDER[2:])},
        differs="Runs that share a device slow each other down, and on a small encoder the head is a larger part of "
        "a step.",
    ),
    "embeddings": Table(
        "ADAPT figure 4: the embeddings in training",
        "The mean distance between embeddings grows in training.",
        VIB,
        BOTH_HEADS,
        measure="distance",
        reduced={"xnli-hi-150": BOTH_HEADS},
        sets={"xnli-hi-600": (), "xnli-ur-600": ()},
    ),
    "curvature": Table(
        "ADAPT figure 2: the curvature in training",
        "The trained curvature falls as the embeddings spread.",
        VIB,
        BOTH_HEADS,
        measure="curvature",
        sets={"xnli-hi-600": (), "xnli-ur-600": ()},
        reduced={"xnli-en-small": BOTH_HEADS[1:], "xnli-hi-150": BOTH_HEADS},
        differs="We count a fall of 1% or more. In the printed head the curvature cancels, except where points "
        "reach the ball's edge.",
    ),
    "ciaug-distances": Table(
        "CIAug table 3: a distance for each threshold",
        "Hyperbolic distance is best for both thresholds.",
        CIAUG,
        _beats("ciaug", *MIXED_DISTANCES),
        arms=MIXED_DISTANCES,
        reduced={"sst2-200": _beats("ciaug", "euc-ciaug", *MIXED_DISTANCES)},
        columns=("euc-ciaug", *MIXED_DISTANCES, "ciaug"),
        sets={"sst2": (91.71, 91.82, 92.43, 92.93), "rte": (62.09, 63.17, 64.26, 68.23)},
    ),
    "ciaug-layers": Table(
        "CIAug table 7: layer sets",
        "Mixing at layers 3, 4, 6, 7, 9 and 12, as `ciaug` does in this table, is best.",
        CIAUG,
        _beats("ciaug", *LAYER_SETS),
        arms=LAYER_SETS,
        reduced={"mrpc-200": _beats("ciaug", *LAYER_SETS)},
        differs="On an encoder of six layers, the numbers are halved.",
        columns=(*LAYER_SETS, "ciaug"),
        sets={"ahs": (71.12, 72.21, 72.57, 73.77, 74.14), "mrpc": (82.84, 85.62, 83.08, 84.06, 87.00)},
    ),
    "ciaug-alpha": Table(
        "CIAug figure 3: the curriculum's pace",
        "A middling α is best. `ciaug` has α 0.1 over ten epochs, and 0.225 over five.",
        CIAUG,
        _beats("ciaug", *ALPHAS),
        arms=ALPHAS,
        reduced={"trec-200": _beats("ciaug", "α 0.02", "α 0.9")},
        sets={"ahs": ()},
        differs="The paper's text names neither the values nor the set, so both are our choice.",
    ),
    "ciaug-others": Table(
        "CIAug table 5: other published methods",
        "CIAug matches or beats SSMix.",
        CIAUG,
        [("ciaug", "ssmix")],
        reduced={"trec-200": [("ciaug", "ssmix")]},
        columns=("ssmix", "ciaug"),
        sets={"sst2": (92.95, 92.93), "cola": (86.76, 95.32), "trec": (97.60, 98.20), "trec-fine": (90.24, 92.80)},
        differs="Its other rows (XLNet, EFL, FNet and EMix) are not methods of this package, and are not run.",
    ),
    "vib-sweep": Table(
        "ADAPT section 5.4 and table 10: β and the width",
        "A width of 384, as in `adapt-vib-paper` with β 1e-05, is best.",
        VIB,
        _beats("adapt-vib-paper", *SWEEP),
        arms=SWEEP,
        reduced={"xnli-en-frozen": _beats("adapt-vib-paper", *SMALL_SWEEP)},
        sets={"xnli-en-600": ()},
        differs="The paper prints no scores for the sweep, and does not say which β won.",
    ),
    "zero-shot": Table(
        "ADAPT table 5: zero-shot transfer",
        "ADAPT-SSMix transfers better than SSMix, and best with the target language's curvature.",
        SSMIX,
        [("ssmix", "finetune"), ("adapt-ssmix", "ssmix"), ("target curvature", "adapt-ssmix")],
        arms={"target curvature": Arm("adapt-ssmix", {"curvature_texts": TARGET_TEXTS})},
        columns=("finetune", "ssmix", "adapt-ssmix", "target curvature"),
        sets={"xnli-ar-de": (46.36, 43.59, 45.68, 46.58), "xnli-zh-sw": (42.65, 43.01, 43.27, 43.67)},
        reduced={"xnli-en-de-small": [("target curvature", "ssmix"), ("ssmix", "finetune")]},
        gaps={("target curvature", "ssmix"): 1.8},
        differs="`target curvature` is `adapt-ssmix` with the curvature of unlabelled text in the target language. The "
        "paper's gap is the mean of its two pairs of languages.",
    ),
    "adapt": Table(
        "ADAPT algorithm 1: any module on the ball",
        "A model gains from having its layers moved onto the ball.",
        CIAUG,
        [("adapted", "finetune")],
        arms={"adapted": Arm("finetune", {ADAPTED: "encoder.*"})},
        sets={"trec": ()},
        reduced={"trec-200": [("adapted", "finetune")]},
        differs="`adapted` is `finetune` after `adapt` has taken every linear layer of the encoder. The paper has no "
        "such run, so the set is our choice.",
    ),
    "printed": Table(
        "Our departures from the printed formulas",
        "Our defaults beat the forms that the papers print.",
        CIAUG,
        DEPARTURES,
        arms=PRINTED_FORMS,
        sets={"trec": ()},
        reduced={"trec-200": DEPARTURES},
        differs="This claim is ours, and no paper's.",
    ),
}

# δ_rel as ADAPT's tables 2 to 5 give it, and the same data at the reduced scale. MRPC's is beyond δ_rel's range.
DELTAS: dict[str, tuple[float, str | None]] = {
    "xnli-en-600": (0.13, "xnli-en-small"),
    "xnli-hi-600": (0.16, "xnli-hi-small"),
    "xnli-tr-600": (0.18, "xnli-tr-small"),
    "xnli-de-600": (0.22, "xnli-de-small"),
    "xnli-sw-600": (0.14, "xnli-sw-small"),
    "xnli-zh-600": (0.12, None),
    "xnli-ru-600": (0.15, None),
    "xnli-es-600": (0.26, None),
    "xnli-ar-600": (0.27, None),
    "conll": (0.19, "conll-small"),
    "mrpc": (1.30, "mrpc-small"),
    "urdu": (0.21, "urdu-small"),
    "shemo": (0.24, None),
    "emovo": (0.18, None),
}
