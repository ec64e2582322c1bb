"""Choose a study's next settings. The choice depends only on its trials, so a study can resume.

Most methods work in a narrow band between doing nothing and wrecking the model, which a sampler
seldom hits in 20 trials. So each choice of the other settings is followed by a bisection of the
method's strength. Optuna's TPE makes those choices, and then refines the best trial.
"""

from collections.abc import Iterator, Sequence

from unlearnbench.jobs.tuning.bisection import bisected, line
from unlearnbench.jobs.tuning.objective import Stage
from unlearnbench.jobs.tuning.saved import Trial
from unlearnbench.jobs.tuning.space import Axis, Settings, Space

FIRST_LINE, LATER_LINES = 7, 4  # the most trials in one bisection
WIDE_STEP, LONG_STEP, SHORT_STEP = 1 / 5, 1 / 9, 1 / 20  # as shares of a setting's range
LONGER = 4  # the factor on the epochs, where no strength both forgets and retains
REACH = 3  # TPE stays within this factor of the best trial's value, on a logarithmic scale


def is_length(name: str) -> bool:
    return name.endswith("epochs")


def stretched(space: Space, trial: Trial, factor: float) -> Settings:
    """Return the trial's settings with more or fewer epochs, within the ceiling on cost."""
    lengths = {name: axis for name, axis in space.items() if is_length(name)}
    factor = min(factor, 0.8 / trial.cost) if trial.cost else factor
    return trial.settings | {n: a.nearest(trial.settings[n] * factor) for n, a in lengths.items()}


def guesses(space: Space, trials: Sequence[Trial], best: Trial) -> Iterator[Settings | None]:
    """Yield the steps that follow from how strong the trials were, the likeliest first."""
    if (best.cost or 0) > 1:
        yield stretched(space, best, 1)
    strengths = [name for name, axis in space.items() if axis.search.stronger]
    if not best.strength or not strengths:
        return
    main, *others = strengths
    first = next((trial for trial in trials if trial.strength), best)
    # Where only an audit fails, more epochs gain more than finding the band's very edge.
    most = LATER_LINES if best.value >= Stage.REQUIRED else FIRST_LINE
    if len(tried := line(main, first, trials)) < most:
        yield bisected(main, space[main], tried, LONG_STEP)
    if all(trial.strength != "too strong" for trial in trials):
        for name in others:
            yield bisected(name, space[name], line(name, best, trials), WIDE_STEP)
    # Go on along the line that the last trial is on. A new choice starts one in the main setting,
    # and so does a change of the epochs, which bisecting them would only undo.
    names = [main, *(name for name in others if not is_length(name))]
    lines = {name: line(name, trials[-1], trials) for name in names}
    name = max(lines, key=lambda name: len(lines[name]))
    if len(lines[name]) < min(most, LATER_LINES + (best in lines[name])):
        yield bisected(name, space[name], lines[name], SHORT_STEP)
    longer = stretched(space, best, LONGER)
    if all(trial.settings | {main: 0} != longer | {main: 0} for trial in trials):
        yield longer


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
        # While the best trial is too weak or strong, the other settings may be in the wrong region.
        if axis.search.log and trials and (axis.search.stronger or not best.strength):
            centre = axis.nearest(best.settings[name])
            near[name] = between(axis, axis.nearest(centre / REACH), axis.nearest(centre * REACH))
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(n_startup_trials=3, seed=seed, multivariate=False)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for trial in trials:
            values = {name: axis.nearest(trial.settings[name]) for name, axis in space.items()}
            study.add_trial(
                optuna.trial.create_trial(params=values, distributions=whole, value=trial.value)
            )
        drawn = study.ask(near).params
    finally:
        optuna.logging.set_verbosity(verbosity)
    return best.settings | {name: axis.nearest(drawn[name]) for name, axis in space.items()}


def propose(
    space: Space, starts: Sequence[Settings], trials: Sequence[Trial], running: Sequence[Settings]
) -> Settings | None:
    """Return settings that are neither tried nor running, or None if no more can be found."""
    taken = [*(trial.settings for trial in trials), *running]
    # Of trials that changed nothing, the latest is the strongest, and so the one to go on from.
    best = max(reversed(trials), key=lambda trial: trial.value, default=None)
    for guess in (*starts, *(guesses(space, trials, best) if best else ())):
        if guess is not None and guess not in taken:
            return guess
    best = best or Trial(settings=starts[0], outcome="error", value=0)
    draws = (sampled(space, trials, best, 100 * len(taken) + n) for n in range(10 * bool(space)))
    return next((one for one in draws if one not in taken), None)
