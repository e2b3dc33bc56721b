"""Hold a refactoring to the same results: record small fits and sweeps, then compare.

python benchmarks/unchanged.py record FILE.json     before the change
python benchmarks/unchanged.py compare FILE.json    after it, on the same machine

Only public names are used, so one copy of this script serves any commit.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from holdfast import InvariantClassifier, InvariantRegressor

SWEEPS = (
    "slab-causal slab-confounded slab-independent --algorithm erm --algorithm cacm --algorithm auto"
    " --algorithm dfr --algorithm balanced-linear --algorithm multicause --algorithm cdann",
    "synthetic-nlp --annotations --algorithm groupdro --algorithm multicause --algorithm auto"
    " --algorithm constant --algorithm sam --algorithm irm --algorithm erm-class-balanced",
    "slab-both --algorithm vrex --algorithm auto --domain tied --leave-one-out",
)


def sample(rows: int, classes: int = 2) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    lamp = np.where(rng.random(rows) < 0.8, y, rng.integers(classes, size=rows))
    words = rng.integers(400, size=(rows, 4))
    return pd.DataFrame(
        {
            "signal": np.where(rng.random(rows) < 0.05, np.nan, 2 * y + rng.normal(size=rows)),
            "glare": lamp + 0.3 * rng.normal(size=rows),
            "kind": rng.choice(["ash", "elm", "oak"], rows),
            "note": [f"c{c} w{w} w{x} w{z}" for c, w, x, z in zip(lamp, *words.T[:3], strict=True)],
            "lamp": lamp,
            "age": lamp + rng.normal(size=rows),
            "site": rng.choice(["north", "south", "west"], rows),
            "easy": rng.random(rows) < 0.8,
            "hard": rng.random(rows) < 0.8,
            "y": y,
            "price": y + lamp + rng.normal(size=rows),
        }
    )


def fits() -> Iterator[tuple[str, object, object, pd.Series, dict]]:
    table, three, many = sample(600), sample(600, 3), sample(6000)
    plain, tied = ["signal", "glare", "kind"], {"lamp": "selected"}
    blanked = table.assign(lamp=table.lamp.where(table.index % 3 > 0))
    torch.manual_seed(0)

    def case(name, rows, extra, *shifts, kind=InvariantClassifier, **options):
        model = kind(*shifts, **{"steps": 20, "verbose": False} | options)
        label = rows.y if kind is InvariantClassifier else rows.price
        return name, model, rows[[*plain, *extra]], label, {}

    yield case("auto", table, ["lamp", "site"], tied, env="site")
    yield case("three classes", three, ["lamp"], tied, trials=9)
    yield case("screening", many, ["lamp"], tied)
    yield case("sites", table, ["site"], env="site")
    yield case("nothing declared", table, [])
    yield case("text", table, ["lamp", "note"], tied, text="note", trials=8)
    yield case("continuous", table, ["age"], {"age": "causal"}, trials=8)
    yield case("blank attribute", blanked, ["lamp"], tied, trials=6)
    yield case("heuristic", table, ["lamp"], {"lamp": "confounded"}, trials=8)
    yield case("permuted", table, ["lamp"], {"lamp": "confounded"}, keep="lamp", trials=8)
    yield case("causes", table, ["easy", "hard"], causes=["easy", "hard"])
    yield case("regression", table, ["lamp"], tied, kind=InvariantRegressor)
    for name in ("trees", "cacm", "erm", "balanced", "multicause", "irm", "dfr", "urm", "groupdro"):
        yield case(name, table, ["lamp", "site"], tied, env="site", algorithm=name, trials=7)
    numbers, beside = table[["glare", "age"]].to_numpy(np.float32), {"attributes": table.lamp}
    module = InvariantClassifier(tied, module=torch.nn.Linear(2, 2), steps=20)
    yield "module", module, numbers, table.y, beside
    matrix = sparse.csr_array(numbers)
    yield "sparse", InvariantClassifier(tied, steps=20), matrix, table.y, beside


def digests() -> dict[str, str]:
    def digest(*parts: bytes) -> str:
        return hashlib.sha256(b"".join(parts)).hexdigest()[:16]

    found = {}
    for name, model, rows, labels, beside in fits():
        model.fit(rows, labels, **beside)
        predictions = getattr(model, "predict_proba", model.predict)(rows)
        found[name] = digest(predictions.tobytes())
        found[f"{name}: summary"] = digest(model.summary().encode())
    for options in SWEEPS:
        with tempfile.TemporaryDirectory() as out:
            line = f"-m holdfast sweep {options} --trials 2 --seeds 1 --steps 8 --out {out}"
            subprocess.run([sys.executable, *line.split()], check=True, capture_output=True)
            for path in Path(out).glob("trials/*.json"):
                record = json.loads(path.read_text())
                job, kept = record["job"], [record[key] for key in ("method", "trials")]
                name = "{dataset} {algorithm}".format_map(job["entrant"])
                name += " trial {trial} without {left_out}".format_map(job)
                found[name] = digest(json.dumps([*kept, record["own_choice"]]).encode())
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        found = digests()
    if options.action == "record":
        options.file.write_text(json.dumps(found, indent=1))
        return
    recorded = json.loads(options.file.read_text())
    changed = sorted(name for name in found | recorded if found.get(name) != recorded.get(name))
    print("\n".join([*changed, f"{len(changed)} of {len(recorded)} results changed."]))
    sys.exit(bool(changed))


if __name__ == "__main__":
    main()
