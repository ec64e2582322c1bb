"""What the suites that train their own models have in common."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from unlearnbench.errors import unknown
from unlearnbench.models.recipe import Recipe
from unlearnbench.tasks.suite import Suite, TaskOptions

if TYPE_CHECKING:
    from unlearnbench.data.batches import Images
    from unlearnbench.data.source import Source
    from unlearnbench.models.model_set import ModelSet
    from unlearnbench.tasks.forget_set import ForgetSet
    from unlearnbench.tasks.task import Roles, SplitFractions, Task

WEIGHTS = Path(__file__).with_name("weights")

# A tenth of the training split is held out: for tuning methods, and for the audits' attackers.
HELD_OUT = {"train": {"validation": 0.06, "attack": 0.04, "fit": 0.9}, "test": {"test": 1.0}}


def from_scratch(
    suite: Suite,
    setup: TaskOptions,
    source: "Source",
    *,
    size: int,
    recipes: Mapping[str, Recipe],
    forget: Sequence[str],
    plan: "SplitFractions" = HELD_OUT,
    references: int = 3,
    class_references: int | None = None,
) -> "Task":
    from unlearnbench.data.batches import Augment
    from unlearnbench.data.decode import Preprocess
    from unlearnbench.models.trained import trained_models
    from unlearnbench.tasks.task import assemble

    name = setup.recipe or "quick"
    if name not in recipes:
        raise unknown("recipe", name, recipes, suite.name)
    recipe = recipes[name]
    if class_references and setup.kind(suite) == "classes":  # their spread is these audits' noise
        references = class_references

    def models(images: "Images", roles: "Roles", forget: "ForgetSet") -> "ModelSet":
        fit = roles["fit"]
        retain = fit[forget.retained(images)[fit]]
        return trained_models(name, recipe, images, fit, retain, references, WEIGHTS)

    return assemble(
        suite,
        setup,
        source=source,
        preprocess=Preprocess(size),
        plan=plan,
        forget=forget,
        augment=Augment(recipe.shift, recipe.flip),
        models=models,
    )
