"""Import time, first calls, memory and growth, each in a new process: `python -m tests.benchmarks.limits [NAME ...]`.

The backed case writes an 8 GB file to the temporary folder.
"""

import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FIRST_CALLS = {
    "tl.s2n": "ec.tl.s2n(adata, 'group', n_perms=100)",
    "tl.neighborhood": "ec.tl.neighborhood(adata, 'group')",
    "tl.vote": "ec.tl.vote(adata, 'group')",
    "tl.som": "ec.tl.som(adata, grid=(2, 2))",
    "tl.validate_classes": "ec.tl.validate_classes(adata, 'group')",
    "tl.consensus": "ec.tl.consensus(adata)",
    "tl.classify, SVM": "ec.tl.classify(adata, 'group', 'svm', n_perms=0)",
    "tl.classify": "ec.tl.classify(adata, 'group')",
    "tl.markers": "ec.tl.markers(adata, 'group')",
    "tl.risk_score": "ec.tl.risk_score(adata)",
    "tl.discover": "ec.tl.discover(adata)",
    "tl.signature": "ec.tl.signature(adata, 'group', good='A')",
    "tl.stability": "ec.tl.stability(adata, 'group')",
}
SIMULATE = "adata = ec.datasets.simulate({}, {}); adata.X = adata.X.astype('{}')"
JOBS = {
    "`tl.s2n`, {:,} permutations, 72 x 6,395": (
        [10_000, 100_000],
        SIMULATE.format(72, 6395, "f8"),
        "ec.tl.s2n(adata, 'group', n_perms=n)",
    ),
    "`tl.neighborhood`, {:,} permutations, 72 x 6,395": (
        [10_000, 100_000],
        SIMULATE.format(72, 6395, "f8"),
        "ec.tl.neighborhood(adata, 'group', n_perms=n)",
    ),
    "`tl.vote`, 10-fold, {:,} x 20,000": (
        [1_000, 10_000],
        SIMULATE.format("n", 20_000, "f4"),
        "ec.tl.vote(adata, 'group', n_perms=0)",
    ),
    **{
        f"{job}, {{:,}} x 500": ([20_000], SIMULATE.format("n", 500, "f8"), call)
        for job, call in {
            "`tl.classify`, ridge, no verdict": "ec.tl.classify(adata, 'group', n_perms=0)",
            "`tl.classify`, kNN, no verdict": "ec.tl.classify(adata, 'group', 'knn', n_perms=0)",
            "`tl.stability`": "ec.tl.stability(adata, 'group')",
            "`tl.hclust`": "ec.tl.hclust(adata, 4)",
        }.items()
    },
}


def in_new_process(setup, *timed, **environment):
    """Seconds for each statement, the process's peak and the growth of its memory during them, and the matrix size."""
    code = json.dumps([setup, timed])
    command = [sys.executable, "-m", __spec__.name, "--child", code]
    return json.loads(subprocess.check_output(command, env={**os.environ, **environment}))


def child(setup, timed):
    from .memory import Peak

    logging.getLogger("exprclass").setLevel(logging.WARNING)
    names, seconds = {}, []
    exec(setup, names)
    with Peak() as peak:
        for statement in timed:
            start = time.perf_counter()
            exec(statement, names)
            seconds.append(time.perf_counter() - start)
    matrix = getattr(getattr(names.get("adata"), "X", None), "nbytes", 0)
    print(json.dumps([seconds, peak.highest, peak.growth, matrix]))


def imports():
    seconds = statistics.median(in_new_process("import anndata", "import exprclass")[0][0] for _ in range(5))
    yield "`import exprclass`, beyond `import anndata`", f"{seconds:.3f} s", "0.3 s"

    def whole(code):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
        return time.perf_counter() - start

    vote = "import exprclass as ec; ec.tl.vote(ec.datasets.golub_initial(), 'diagnosis', recipe='golub1999')"
    ours, least = (statistics.median(whole(code) for _ in range(5)) for code in (vote, "import anndata"))
    yield "A new process: import, load, one `tl.vote`", f"{ours:.1f} s, {ours / least:.1f}x `import anndata`", "2.5x"


def verdicts():
    setup = "import exprclass as ec; adata = ec.datasets.simulate(500, 20_000); small = ec.datasets.simulate()"
    for model in ("ridge", "centroids", "vote", "knn", "svm"):
        call = f"ec.tl.classify({{}}, 'group', {model!r}, n_perms={{!r}}, rng=0)"
        timed = call.format("adata", 0), call.format("adata", "auto")
        without, default = in_new_process(f"{setup}; {call.format('small', 20)}", *timed)[0]
        yield f"`{model!r}` with its verdict, 500 x 20,000", f"{default:.1f} s, {default / without:.1f}x without", "30x"


def first_calls():
    for name, call in FIRST_CALLS.items():
        with tempfile.TemporaryDirectory() as empty:
            setup = "import exprclass as ec; adata = ec.datasets.simulate(40)"
            cold, warm = in_new_process(setup, call, call, NUMBA_CACHE_DIR=empty)[0]
        yield f"First `{name}` ever, beyond a warm one", f"{cold - warm:.1f} s", "5 s"


def growth():
    for job, (sizes, setup, call) in JOBS.items():
        for n in sizes:
            warm_up = f"import exprclass as ec; n = 50; {setup}; {call}; n = {n}; {setup}"
            (seconds,), _, grown, matrix = in_new_process(warm_up, call)
            yield job.format(n), f"{seconds:.2f} s, {grown / 1e9:.2f} GB", f"{3 * matrix / 1e9 + 1:.2f} GB"


def backed():
    import h5py
    import numpy as np

    import exprclass as ec

    small, n_copies = ec.datasets.simulate(500, 20_000), 200
    ec.tl.vote(small, "group", n_perms=0)
    with tempfile.TemporaryDirectory() as folder:
        path, model, rng = Path(folder, "large.h5ad"), Path(folder, "model.h5ad"), np.random.default_rng(0)
        ec.write(ec.get.model(small, "vote"), model)
        obs = small.obs[["group"]].iloc[np.arange(500 * n_copies) % 500].reset_index(drop=True).rename(index=str)
        type(small)(obs=obs, var=small.var[[]]).write_h5ad(path)
        with h5py.File(path, "a") as file:
            x = file.create_dataset("X", (len(obs), small.n_vars), "f4")
            x.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
            for start in range(0, len(obs), 500):
                x[start : start + 500] = small.X + rng.random(small.shape, dtype="f4") - 0.5
        setup = f"import exprclass as ec; adata = ec.read({str(path)!r}, backed='r'); model = ec.read({str(model)!r})"
        for name, arguments in [("s2n", "'group'"), ("predict", "model")]:
            (seconds,), highest, *_ = in_new_process(setup, f"ec.tl.{name}(adata, {arguments})")
            yield f"`tl.{name}`, backed 8 GB h5ad, whole process", f"{seconds:.1f} s, {highest / 1e9:.2f} GB", "2 GB"


def main(names):
    logging.getLogger("exprclass").setLevel(logging.WARNING)
    print("| Job | Measured | Limit |\n|---|--:|--:|")
    for section in (imports, verdicts, first_calls, growth, backed):
        for row in section() if not names or section.__name__ in names else ():
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    child(*json.loads(sys.argv[2])) if sys.argv[1:2] == ["--child"] else main(sys.argv[1:])
