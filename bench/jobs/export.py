"""The worker's side of `unlearn`: run a method, and write its model in the user's own format."""

from pathlib import Path
from typing import TYPE_CHECKING

from unlearnbench.errors import BenchError, NotApplicable
from unlearnbench.jobs.earlier_exports import check_replaceable
from unlearnbench.jobs.job import Job
from unlearnbench.results.scorecard import Scorecard

if TYPE_CHECKING:
    from unlearnbench.jobs.runner import Runner


def check_suite(runner: "Runner", job: Job, *, output: Path | None) -> str:
    """Raise if no result on this suite could go to `output`. Return the original's file name."""
    models = runner.evaluator(job).task.models
    if models.save is None or models.check_output is None:
        why = "it makes its own models; describe your checkpoint in a suite's file"
        if models.prompts:
            why = "a zero-shot CLIP's head is its prompts, which have no place in its checkpoint"
        raise BenchError(f"a model of {job.suite} cannot be exported: {why}")
    original = models.original(job.seed)
    if output:
        models.check_output(output)
        check_replaceable(output, original.sha256)
    path = original.path
    return path.name if path and path.is_file() and path.suffix != ".json" else "model"


def check_method(runner: "Runner", job: Job) -> None:
    """Raise if it is known before the method runs that its result cannot be exported.

    A method says in `adds` whether it adds "layers", an "affine adapter" or a "nonlinear adapter".
    What it does not declare is still refused, but only after it has run.
    """
    from unlearnbench.evaluation.references import ExistingModel

    prepared = runner.prepare(job)
    adds = getattr(prepared.unlearner, "adds", None)
    head = prepared.evaluator.task.models.original(job.seed).head()
    obstacles = {
        "it is a reference, which changes no weights of yours; run your own training instead": (
            isinstance(prepared.unlearner, ExistingModel)
        ),
        "it adds layers that your architecture does not have": adds == "layers",
        "its adapter is not linear, so it cannot be folded into your model's head": (
            adds == "nonlinear adapter"
        ),
        "its adapter folds into the head's bias, and your model's head has none": (
            adds == "affine adapter" and head.bias is None
        ),
    }
    if obstacle := next((text for text, found in obstacles.items() if found), None):
        raise NotApplicable(f"{job.method} cannot be exported: {obstacle}")


def export(runner: "Runner", job: Job, *, path: Path) -> Scorecard:
    """Write the method's model to `path`. Return a scorecard of the method and its time.

    No audit runs here, since some of them train the model.
    """
    from unlearnbench.evaluation.method_errors import as_method_error
    from unlearnbench.runtime.seeding import isolated

    check_method(runner, job)
    evaluator = runner.evaluator(job)
    evaluator.keep_next(path)
    card, task = runner.measure(job.but(audits="none")), evaluator.task
    assert evaluator.kept and task.models.save
    with isolated(job.seed), as_method_error("exporting the model"):
        task.models.save(evaluator.kept.model, task.train, path)
    return card
