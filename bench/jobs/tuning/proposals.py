"""Choose a study's next settings. The choice depends only on its trials, so a study can resume.

Most methods work in a narrow band between doing nothing and wrecking the model, which a sampler
seldom hits in 20 trials. So the settings that make a method stronger are bisected first. After
that, bisection takes turns with Optuna's TPE, which varies all settings around the best trial.
"""

import math
from collections.abc import Sequence

from unlearnbench.jobs.tuning.saved import Trial
from unlearnbench.jobs.tuning.space import Axis, Settings, Space

OPENING = 7  # the trials in which bisection has every turn
LONG_STEP, SHORT_STEP, FINEST = 1 / 8, 1 / 16, 1 / 100  # as shares of a setting's range
REACH = 4  # TPE stays within this factor of the best trial's value, on a logarithmic scale


def position(axis: Axis, value: float) -> float:
    """Return where a value lies in its range, from 0 at the weakest end to 1 at the strongest."""
    search = axis.search
    scale = math.log if search.log else float
    low, high, at = map(scale, (search.low, search.high, max(value, search.low)))
    return (high - at if search.stronger == "lower" else at - low) / (high - low)


def value_at(axis: Axis, place: float) -> float:
    low, high = axis.search.low, axis.search.high
    share = 1 - place if axis.search.stronger == "lower" else place
    return axis.nearest(
        low * (high / low) ** share if axis.search.log else low + share * (high - low)
    )


def bisected(name: str, axis: Axis, best: Trial, trials: Sequence[Trial]) -> Settings | None:
    """Return the next point along one setting, with the others as the best trial has them."""
    line = [t for t in trials if t.settings | {name: 0} == best.settings | {name: 0}]
    weak, strong = (
        [position(axis, t.settings[name]) for t in line if t.strength == side]
        for side in ("too weak", "too strong")
    )
    weak = [place for place in weak if place < min(strong, default=math.inf)]
    step = SHORT_STEP if len(trials) >= OPENING else LONG_STEP
    if weak and strong:
        if min(strong) - max(weak) < FINEST:
            return None
        place = (max(weak) + min(strong)) / 2
    else:
        place = max(weak) + step if weak else min(strong) - step
    return best.settings | {name: value_at(axis, place)}


def shortened(space: Space, trial: Trial) -> Settings:
    """Return the trial's settings with fewer epochs, so that it fits under the ceiling on cost."""
    lengths = {name: axis for name, axis in space.items() if name.endswith("epochs")}
    share = 0.8 / (trial.cost or 1)
    return trial.settings | {n: a.nearest(trial.settings[n] * share) for n, a in lengths.items()}


def sampled(space: Space, trials: Sequence[Trial], best: Trial, seed: int) -> Settings:
    import optuna
    from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

    def between(axis: Axis, low: float, high: float) -> BaseDistribution:
        if axis.whole:
            return IntDistribution(round(low), round(high), log=axis.search.log)
        return FloatDistribution(low, high, log=axis.search.log)

    whole = {name: between(a, a.search.low, a.search.high) for name, a in space.items()}
    near = dict(whole)
    for name, axis in space.items():
        # Every third draw takes the whole range, in case the best trial is in the wrong region.
        if axis.search.log and seed % 3:
            centre = axis.nearest(best.settings[name])
            near[name] = between(axis, axis.nearest(centre / REACH), axis.nearest(centre * REACH))
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(n_startup_trials=3, seed=seed, multivariate=False)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for trial in trials:
            values = {name: axis.nearest(trial.settings[name]) for name, axis in space.items()}
            record = optuna.trial.create_trial(
                params=values, distributions=whole, value=trial.value
            )
            study.add_trial(record)
        drawn = study.ask(near).params
    finally:
        optuna.logging.set_verbosity(verbosity)
    return best.settings | {name: axis.nearest(drawn[name]) for name, axis in space.items()}


def propose(
    space: Space, starts: Sequence[Settings], trials: Sequence[Trial], running: Sequence[Settings]
) -> Settings | None:
    """Return settings that are neither tried nor running, or None if no more can be found."""
    taken = [*(trial.settings for trial in trials), *running]
    guesses: list[Settings | None] = list(starts)
    # Of trials that changed nothing, the latest is the strongest, and so the one to go on from.
    best = max(reversed(trials), key=lambda trial: trial.value, default=None)
    if best and (best.cost or 0) > 1:
        guesses.append(shortened(space, best))
    if best and best.strength and (len(taken) < OPENING or len(taken) % 2):
        axes = [(name, axis) for name, axis in space.items() if axis.search.stronger]
        guesses += [bisected(name, axis, best, trials) for name, axis in axes]
    if fresh := [guess for guess in guesses if guess is not None and guess not in taken]:
        return fresh[0]
    best = best or Trial(settings=starts[0], outcome="error", value=0)
    draws = (sampled(space, trials, best, 100 * len(taken) + n) for n in range(10 * bool(space)))
    return next((one for one in draws if one not in taken), None)
