"""Speed as ratios from one run: `python benchmarks/speed.py [PART...]`, with nothing beside it.

It needs CIFAR-10 and CelebA. Stock loops are timed on some batches and scaled to the whole job.
"""

import json
import os
import sys
import tempfile
from functools import cache
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import stock
import torch
from torchvision.transforms import ToTensor
from usage import usage

from unlearnbench import evaluate
from unlearnbench.evaluation.evaluator import Evaluator
from unlearnbench.evaluation.model_copy import ModelCopy
from unlearnbench.evaluation.predictions import through_model
from unlearnbench.jobs.judging import committed_results
from unlearnbench.jobs.registry import find_suite
from unlearnbench.methods.finetune import Finetune
from unlearnbench.models.clip import Clip
from unlearnbench.models.recipe import QUICK
from unlearnbench.models.training import Trainer, in_turns, new_model
from unlearnbench.runtime.device import choose_device, hardware, precision
from unlearnbench.runtime.timing import best_of, timed
from unlearnbench.system.process import tune_process
from unlearnbench.tasks.suite import TaskOptions

DEVICE = choose_device()
MORE = 10 if DEVICE.type == "cuda" else 1  # batches to time


def show(work, ratio, detail):
    print(f"| {work} | {ratio:.2f}x | {detail} |", flush=True)


@cache
def evaluator(name):
    _, suite = find_suite(name)
    return Evaluator(suite.build(suite, TaskOptions()))


def cifar_rate(step, size, batches, transform=stock.AUGMENT):
    images = evaluator("cifar10").task.images
    pictures = stock.Pictures(images.resident.cpu().numpy(), images.labels, transform)
    return stock.images_per_second(pictures, step, size, batches * MORE, DEVICE)


def stock_net():
    return stock.plain(new_model(QUICK, 10)).to(DEVICE)


def lbhr():
    card, task = evaluate("lbhr", "cifar10"), evaluator("cifar10").task
    model = stock_net().requires_grad_(False).eval()
    rate = cifar_rate(stock.training(model, model.head.requires_grad_().parameters()), 128, 30)
    seconds = card.method.params["epochs"] * int((~task.is_forgotten(task.fit)).sum()) / rate
    own, features = card.metrics["time_s"], card.metrics["feature_s"]
    show("LB-HR, features cached", seconds / own, f"{own:.2f} s, stock {seconds:.0f} s")
    show("LB-HR, with its feature pass", seconds / (own + features), f"{own + features:.1f} s")


def training():
    task = evaluator("cifar10").task
    model = stock_net()
    rate = cifar_rate(stock.training(model, model.parameters()), QUICK.batch_size, 12)
    trainer = Trainer(QUICK, task.images, task.fit[: 12 * MORE * QUICK.batch_size], 0)
    full_size = len(QUICK.scales) - 1
    seconds = best_of(2, lambda: sum(in_turns({trainer: trainer.epoch(full_size)})), DEVICE)
    own = len(trainer.index) / seconds
    show("Training, full-size images", own / rate, f"{own:.0f} images/s, stock {rate:.0f}")
    rate = cifar_rate(stock.training(model, model.parameters()), 64, 30)
    share = 0.1 * MORE
    seconds = evaluator("cifar10").unlearn(Finetune(epochs=share), 0).seconds
    own = share * int((~task.is_forgotten(task.fit)).sum()) / seconds
    show("`finetune`", own / rate, f"{own:.0f} images/s, stock {rate:.0f}")


@torch.no_grad()
def scoring():
    """A stock pass each for FA with RA, the groups' shifts, the probes and membership inference."""
    bench = evaluator("cifar10")
    task, model = bench.task, stock_net().eval()
    rate = cifar_rate(lambda x, y: model(x), 128, 30, ToTensor())
    test, forgotten = len(task.scored), int(task.is_forgotten(task.scored).sum())
    images = 2 * test + len(task.roles["attack"]) + len(task.members) + 2 * forgotten
    network = task.models.original(0)
    forward = through_model(task, ModelCopy(task, network).model)
    sources = [
        bench.activations(network, i) for i in (task.scored, task.roles["attack"], task.members)
    ]
    _, own = timed(lambda: [list(forward(source)) for source in sources], DEVICE)
    show(
        "Scoring a changed network",
        images / rate / own,
        f"{own:.1f} s, stock {images / rate:.1f} s",
    )


@torch.no_grad()
def clip():
    import open_clip

    bench, count = evaluator("celeba"), 128 * MORE
    task, config = bench.task, Clip("ViT-B-32").config
    model, _, transform = open_clip.create_model_and_transforms(
        "ViT-B-32-quickgelu", config["file"]
    )
    model = model.to(DEVICE).eval()
    files = [record.image for record in islice(task.images.dataset.source.records(), count + 32)]
    pictures = stock.Pictures(files, [0] * len(files), transform)
    rate = stock.images_per_second(
        pictures, lambda x, y: model.encode_image(x), 32, count // 32, DEVICE
    )
    source = bench.activations(task.models.original(0), task.scored[:count])
    encoder, parts = source.network.model.encoder, source.index.split(task.batch_size)
    own = count / best_of(2, lambda: [encoder(task.images.take(part)) for part in parts], DEVICE)
    show(
        "CLIP ViT-B/32 from JPEG files",
        own / rate,
        f"{own:.1f} images/s, stock {rate:.1f}",
    )


def wall(*command, rounds=3):
    """The best seconds of a command, and its peak memory in GB."""
    runs = [usage(*command) for _ in range(rounds)]
    assert not any(run.code for run in runs), f"{command} failed"
    return min(run.seconds for run in runs), runs[-1].gigabytes


def commands():
    torch_s, _ = wall(sys.executable, "-c", "import torch")
    tool, suites = (
        Path(sys.executable).with_name("unlearnbench"),
        Path(__file__).parents[1] / "suites",
    )
    entry = next(committed_results().glob("cifar10-????????/lbhr.json"))

    def against_torch(work, *command):
        seconds, memory = wall(*command)
        detail = f"{seconds:.2f} s, {memory:.2f} GB without workers; `import torch` {torch_s:.2f} s"
        show(work, seconds / torch_s, detail)

    with tempfile.TemporaryDirectory() as folder:
        gate = ["--method=lbhr", f"--scorecards={folder}/cards"]
        against_torch(
            "Warm gate, three suites, pytest",
            sys.executable,
            "-m",
            "pytest",
            suites,
            *gate,
        )
        against_torch("The same, `unlearnbench run`", tool, "run", *gate)
        script = "from unlearnbench import evaluate\n"
        script += "for suite in 'digits', 'cifar10', 'celeba': evaluate('lbhr', suite)"
        against_torch("The same, from Python", sys.executable, "-c", script)
        for words in (
            ["--help"],
            ["methods"],
            ["check", entry],
            ["compare", entry, entry.with_name("sf.json")],
        ):
            against_torch(f"`{words[0]}`", tool, *words)
        content = json.loads(entry.read_text())
        (many := Path(folder, "many")).mkdir()
        for number in range(1000):
            for card in content["scorecards"]:
                card["method"]["name"] = f"method-{number}"
            (many / f"{number}.json").write_text(json.dumps(content))
        against_torch("Leaderboard of 1,000 three-seed entries", tool, "leaderboard", many)


@torch.no_grad()
def cold():
    """The whole gate from an empty cache, against one stock pass over CIFAR-10's 60,000 images."""
    model = stock_net().eval()
    one_pass = 60_000 / cifar_rate(lambda x, y: model(x), 128, 30, ToTensor())
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, UNLEARNBENCH_CACHE=folder):
        words = ["run", "--suite=cifar10", "--method=lbhr", f"--scorecards={folder}/cards"]
        seconds, _ = wall(sys.executable, "-m", "unlearnbench", *words, rounds=1)
    show(
        "Cold `cifar10` gate", seconds / one_pass, f"{seconds:.0f} s; a stock pass {one_pass:.0f} s"
    )


if __name__ == "__main__":
    tune_process()
    print(f"{hardware(DEVICE)}, {precision(DEVICE)}, torch {torch.__version__}\n")
    print("| Work | Ratio | Measured |\n|---|---|---|")
    for part in lbhr, training, scoring, clip, cold, commands:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
