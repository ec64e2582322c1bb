"""Run every method, audit and command on the simulated device, and record what went wrong."""

import contextlib
import dataclasses
import io
import json
import sys
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import simulated_device
import torch

simulated_device.install()

from unlearnbench import descend, sgd  # noqa: E402
from unlearnbench.audits import leakage, relearn  # noqa: E402
from unlearnbench.cli.main import main  # noqa: E402
from unlearnbench.jobs import executors  # noqa: E402
from unlearnbench.jobs.options import Options  # noqa: E402
from unlearnbench.jobs.plan import Plan  # noqa: E402
from unlearnbench.suites import digits, digits_samples  # noqa: E402

# A worker would not have the device, so the commands' jobs run here.
executors.LocalWorkers.call = executors.InProcess.call
executors.LocalWorkers.attempt = lambda self, job, slot: executors.InProcess().runner.attempt(job)
# Each operation is slow on this device, so everything takes only a few steps.
for suite in digits, digits_samples:
    suite.RECIPE = dataclasses.replace(suite.RECIPE, scales=(1.0,) * 2, batch_size=256)
leakage.STEPS = relearn.STEPS = 3
SHORT = {"epochs": 1, "images": 4, "noise_steps": 2, "batch_size": 512, "repair_epochs": 1}
SHORT |= {"align_epochs": 1, "attack_steps": 2, "doublings": 1, "radius": 10.0}

report = {"scored": [], "errors": {}}


def run_methods(suite, methods, **options):
    executor = executors.InProcess()
    grid = {name: [value] for name, value in SHORT.items()}
    chosen = Options(suite=suite, method="all", **options)
    for job in Plan(chosen, executor, grid=grid).jobs:
        if methods(job.method):
            quick = job.method not in ("finetune", "lbhr")  # those two have every audit
            result = executors.run_one(
                executor,
                job.but(
                    audits="none" if quick and suite == "digits" else "full",
                    timed=not quick,
                    with_references=not quick,
                ),
            )
            if result.failed:
                report["errors"][job.id] = result.message
            elif result.card:
                report["scored"].append(
                    [job.method, result.card.environment.device, result.card.audits]
                )


def run_command(*words):
    with contextlib.redirect_stdout(out := io.StringIO()), contextlib.redirect_stderr(out):
        try:
            code = main(words)
        except Exception:
            code = traceback.format_exc()
    if code not in (0, 1) or "ERROR" in out.getvalue():
        report["errors"][" ".join(words)] = f"{code}: {out.getvalue()}"


def planted():
    """Return what the device makes of one fault of each kind."""
    device, weight = simulated_device.DEVICE, torch.ones(2, device=simulated_device.DEVICE)
    torch.ones(2).to(device, non_blocking=True)
    descend(
        sgd([weight.requires_grad_()], 0.1), (weight.sum() * float(weight[0].detach()) for _ in "a")
    )
    found = [fault.partition(" at ")[0] for fault in simulated_device.faults]
    for mistake in lambda: weight + torch.ones(2), weight.double:
        try:
            mistake()
        except (RuntimeError, TypeError) as error:
            found.append(str(error).rpartition(": ")[2])
    simulated_device.faults.clear()
    return found


if __name__ == "__main__":
    report["planted"] = planted()
    shapes = sys.argv[1]
    run_methods("digits", lambda name: True)
    run_methods("digits", lambda name: name == "finetune", train="last-block")
    run_methods("digits-samples", lambda name: True)
    own = f"--suite={shapes}/folders.toml"
    run_command("score", f"{shapes}/data/after.pt", own)
    run_command("geometry", "--suite=digits")
    run_command("sweep", "--suite=digits", "--method=pe")
    run_command("report", own, "--method=pe")
    run_command("tune", own, "--method=sf", "--trials=2")
    run_command("unlearn", own, "--method=leace", "--output=after.pt", "--allow-recovery")
    Path("report.json").write_text(json.dumps(report | {"faults": simulated_device.faults}))
