"""Check a GPU in one run: `python benchmarks/gpu.py [--device=cuda:1]`.

It needs no network and no data beyond the package, and prints one table: whether the GPU's metrics
agree with the CPU's, whether its runs repeat, and its speed over the stock loops. A part that fails
gets a row with its error, and the others still run. The exit code is 1 if any row is not "ok".
"""

import argparse
import os
import sys
import tempfile
import traceback
from functools import cache
from pathlib import Path
from time import monotonic
from unittest.mock import patch

import numpy as np
import stock
import torch
import torch.nn.functional as F

from unlearnbench import evaluate
from unlearnbench.data.batches import Augment, Images
from unlearnbench.data.dataset import Dataset
from unlearnbench.data.decode import Preprocess
from unlearnbench.data.source import Record, Source
from unlearnbench.jobs.executors import InProcess, LocalWorkers, run_one
from unlearnbench.jobs.options import Options
from unlearnbench.jobs.plan import Plan
from unlearnbench.models.clip_encoder import clip_encoder
from unlearnbench.models.optim import descend, sgd
from unlearnbench.models.recipe import PAPER, QUICK
from unlearnbench.models.training import Trainer, in_turns, new_model
from unlearnbench.reporting.escape import markdown_table
from unlearnbench.results.metrics import TIMES
from unlearnbench.runtime.device import choose_device, hardware, precision, synchronize, upload
from unlearnbench.runtime.memory import BatchSize
from unlearnbench.runtime.seeding import isolated
from unlearnbench.runtime.timing import best_of

BUDGET = 420  # seconds, after which no further row starts
# Each device trains its own original, so accuracies differ as those of two seeds do.
POINTS = {"fa": 5, "ra": 3}
RUNS = [
    *(
        ("digits", name)
        for name in ("lbhr", "tsbgrm", "finetune", "salun", "scrub", "excise", "retrain")
    ),
    ("digits-samples", "retrain"),
]


def figures(card):
    return {name: value for name, value in card.metrics.items() if name not in TIMES}


def agreement(device, suite, method):
    cpu, first, again = (
        evaluate(method, suite, device=d, audits="full") for d in ("cpu", device, device)
    )
    gaps = {name: abs(first.metrics[name] - cpu.metrics[name]) for name in POINTS}
    agrees = all(gap <= POINTS[name] for name, gap in gaps.items())
    repeats = figures(first) == figures(again)
    text = ", ".join(f"{name.upper()} {gap:.1f} from the CPU's" for name, gap in gaps.items())
    return (
        agrees and repeats,
        f"{text}; {'repeats' if repeats else 'DOES NOT REPEAT'}; {first.verdict}",
    )


def same_weights(device):
    """Scoring is in float32, so one model must give the same logits on both."""
    model, x = new_model(QUICK, 10).eval(), torch.rand(256, 3, 32, 32)
    with isolated(0), torch.no_grad():
        here = model(x)
        error = float((model.to(device)(x.to(device)).cpu() - here).abs().max() / here.abs().max())
    return error < 1e-4, f"the logits differ by {error:.1e} of their size"


def in_a_worker(device):
    options = Options(suite="digits", method="lbhr", device=device)
    here, there = (
        run_one(one, Plan(options, one).jobs[0]) for one in (InProcess(), LocalWorkers())
    )
    same = there.card is not None and figures(here.card) == figures(there.card)
    return same, there.message or f"{'the same' if same else 'OTHER'} metrics as in this process"


def ratio(own, theirs):
    return True, f"{own / theirs:.2f}x: {own:,.0f} images/s, stock {theirs:,.0f}"


@cache
def noise(device):
    """Return images of CIFAR's size, which take as long as real ones."""
    count = (5 if device == "cpu" else 120) * QUICK.batch_size
    pixels = np.random.default_rng(0).integers(0, 256, (count, 32, 32, 3), np.uint8)
    records = [Record("all", str(n % 10), "noise", image) for n, image in enumerate(pixels)]
    dataset = Dataset(Source(Path("noise"), lambda: iter(records)), Preprocess(32))
    return Images(dataset, torch.device(device), Augment(QUICK.shift, QUICK.flip))


@cache
def stock_rate(device, recipe):
    images = noise(device)
    model = stock.plain(new_model(recipe, 10)).to(device)
    pictures = stock.Pictures(images.dataset.pixels(), images.dataset.labels, stock.AUGMENT)
    step, steps = stock.training(model, model.parameters()), len(pictures) // QUICK.batch_size - 1
    return stock.images_per_second(pictures, step, recipe.batch_size, steps, images.device)


def training(device, recipe, count=1, graphs="1"):
    images, last = noise(device), len(recipe.scales) - 1
    index = torch.arange(len(images.labels))
    with patch.dict(os.environ, UNLEARNBENCH_CUDA_GRAPHS=graphs):
        trainers = [Trainer(recipe, images, index, seed) for seed in range(count)]

    def epoch():
        sum(in_turns({trainer: trainer.epoch(last) for trainer in trainers}))

    with isolated(0):
        seconds = best_of(3, epoch, images.device)
    return ratio(count * len(index) / seconds, stock_rate(device, recipe))


def same_when_replayed(device):
    images, states = noise(device), []
    for graphs in "01":
        with patch.dict(os.environ, UNLEARNBENCH_CUDA_GRAPHS=graphs), isolated(0):
            trainer = Trainer(QUICK, images, torch.arange(len(images.labels)), 0)
            sum(in_turns({trainer: trainer.epoch(0)}))
        synchronize(images.device)
        states.append(trainer.model.state_dict().values())
    same = all(map(torch.equal, *states))
    return same, f"{'equal' if same else 'OTHER'} weights after {trainer.steps} steps"


def in_a_method(device):
    """A method's steps are not replayed."""
    images = noise(device)
    model = new_model(QUICK, 10).to(device)
    optimizer, generator = sgd(model.parameters(), 0.01), torch.Generator()

    def losses():
        for batch in torch.randperm(len(images.labels)).split(QUICK.batch_size):
            labels = upload(images.labels[batch], images.device)
            yield F.cross_entropy(model(images.take(batch, generator)), labels)

    with isolated(0):
        seconds = best_of(3, lambda: descend(optimizer, losses()), images.device)
    return ratio(len(images.labels) / seconds, stock_rate(device, QUICK))


@torch.no_grad()
def clip(device):
    """Random weights take as long as trained ones. Decoding is left out on both sides."""
    import open_clip

    device = torch.device(device)
    theirs, ours = (
        open_clip.create_model("ViT-B-32-quickgelu").visual.to(device).eval() for _ in range(2)
    )
    ours = clip_encoder(ours, [0.5] * 3, [0.5] * 3, 224).to(device).eval()
    x = torch.rand(BatchSize.fitting(device, 224 * 224).images, 3, 224, 224, device=device)
    rounds = 1 if device.type == "cpu" else 5
    return ratio(
        *(len(x) / best_of(1 + rounds, lambda m=model: m(x), device) for model in (ours, theirs))
    )


def backing_off(device):
    size = BatchSize(1 << 20)
    size.backing_off(lambda: torch.empty(size.images, 1 << 26, device=device))
    return size.images < 1 << 20, f"it settled on {size.images / 4:g} GiB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="by default the best one; `cpu` tries this script out")
    named = parser.parse_args().device
    device = choose_device(named)
    if device.type == "cpu" and not named:
        sys.exit("PyTorch sees no GPU here")
    parts = {
        "One model on both devices": (same_weights,),
        "Training by the `quick` recipe": (training, QUICK, 1, "0"),
        "A method's training loop": (in_a_method,),
        "CLIP ViT-B/32": (clip,),
        "Running out of memory": (backing_off,),
        "A job in a worker": (in_a_worker,),
        **{f"{method} on {suite}": (agreement, suite, method) for suite, method in RUNS},
        # These come last, since a graph that fails can leave CUDA unusable.
        "Replayed steps give the same weights": (same_when_replayed,),
        "The `quick` recipe, replayed": (training, QUICK),
        "Eight such references at once": (training, QUICK, 8),
        "The `paper` recipe, replayed": (training, PAPER),
    }
    rows, start = [], monotonic()
    for name, (part, *arguments) in parts.items():
        try:
            late = monotonic() - start > BUDGET
            ok, text = (False, "no time was left") if late else part(str(device), *arguments)
        except Exception as error:
            traceback.print_exc()
            ok, text = False, f"{type(error).__name__}: {error}"[:200]
        rows.append([name, "ok" if ok else "FAILED", text])
        print(f"{monotonic() - start:.0f} s:", *rows[-1], file=sys.stderr)
    seconds = monotonic() - start
    print(f"{hardware(device)}, {precision(device)}, torch {torch.__version__}, {seconds:.0f} s\n")
    print(markdown_table(["Check", "Result", "Measured"], rows))
    return any(row[1] != "ok" for row in rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["UNLEARNBENCH_CACHE"] = folder
        sys.exit(main())
