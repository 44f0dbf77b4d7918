#!/usr/bin/env bash
# Installs the last commit as users do, from a git URL and from a wheel, and does the main job outside the checkout.
# The model is then loaded in an environment that has only torch and transformers.
set -euo pipefail
repo=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

git clone --quiet "$repo" source
"${PYTHON:-python3}" -m venv venv
install() { venv/bin/pip install --quiet --no-compile --constraint source/constraints.txt "$@"; }

# One environment serves all three checks, since torch is slow to install. The last check goes back to this list.
install torch transformers
venv/bin/pip freeze --all > bare.txt

main_job() {
    venv/bin/adapt-hf train source/examples/data/tickets --output "$1" --max_steps 5
    venv/bin/adapt-hf predict "$1" --text "My parcel never arrived." | tee "$1.json"
    grep --quiet "^pipeline_tag: text-classification" "$1/README.md"
}

echo "== From a git URL"
install "git+file://$work/source"
main_job from-git

echo "== From a wheel"
venv/bin/pip uninstall --quiet --yes adapt-hf
venv/bin/pip wheel --quiet --no-deps --wheel-dir wheels ./source
install wheels/*.whl
main_job from-wheel

echo "== With only torch and transformers"
venv/bin/pip freeze --all | grep --invert-match --line-regexp --fixed-strings --file bare.txt |
    sed 's/[= ].*//' | xargs venv/bin/pip uninstall --quiet --yes
venv/bin/python - <<'PYTHON'
import json
from importlib.util import find_spec

from transformers import pipeline

assert not find_spec("adapt_hf") and not find_spec("geoopt") and not find_spec("accelerate")
(answer,) = pipeline("text-classification", "from-wheel", trust_remote_code=True)("My parcel never arrived.")
expected = json.load(open("from-wheel.json"))
assert answer["label"] == expected["label"] and abs(answer["score"] - expected["score"]) < 1e-4, (answer, expected)
print(answer)
PYTHON
