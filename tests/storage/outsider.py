"""What a colleague does who has only torch and transformers. Takes a folder to save into, and jobs as JSON input."""

import json
import sys
from pathlib import Path

for name in ("adapt_hf", "accelerate", "datasets", "geoopt", "scipy", "sklearn", "soundfile", "soxr"):
    sys.modules[name] = None  # importing it now fails

import torch  # noqa: E402
import transformers  # noqa: E402

results = []
for job in json.load(sys.stdin):
    source, copy = job["model"], Path(sys.argv[1], job["name"])
    auto = getattr(transformers, job["auto"])
    inputs = {name: torch.tensor(value) for name, value in job["inputs"].items()}
    model = auto.from_pretrained(source, trust_remote_code=True)
    model.save_pretrained(copy)
    again = auto.from_pretrained(copy, trust_remote_code=True)
    encoder = transformers.AutoModel.from_pretrained(copy, trust_remote_code=True)
    snippet = {"print": lambda answer: snippet.update(answer=answer)}  # noqa: B023
    exec(job["snippet"], snippet)
    result = {
        "module": type(model).__module__,
        "logits": model(**inputs).logits.tolist(),
        "again": again(**inputs).logits.tolist(),
        "embeddings": encoder(**inputs).last_hidden_state.tolist(),
        "answer": snippet["answer"],
    }
    results.append(result)
print(json.dumps(results, default=float))
