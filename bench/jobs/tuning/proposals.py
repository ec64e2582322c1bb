"""Choose a study's next settings. The choice depends only on its trials, so a study can resume.

Most methods work in a narrow band between doing nothing and wrecking the model, which a sampler
seldom hits in 20 trials. So each choice of the other settings is followed by a bisection of the
method's strength. The first choices move one setting at a time, and Optuna's TPE makes the rest.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from unlearnbench.jobs.tuning.bisection import (
    bisected,
    ends,
    levelled_off,
    line,
    position,
    value_at,
)
from unlearnbench.jobs.tuning.objective import Stage
from unlearnbench.jobs.tuning.saved import Trial
from unlearnbench.jobs.tuning.space import Axis, Settings, Space

FIRST_LINE, LATER_LINES = 7, 4  # the most trials in one bisection
WIDE_STEP, LONG_STEP, SHORT_STEP = 1 / 5, 1 / 9, 1 / 20  # as shares of a setting's range
LONGER = 4  # the factor on the epochs, where no strength both forgets and retains
SIDE_STEP = 1 / 3  # of its range, where another setting is moved
FAR = 30  # points of harm, from which a short step would not get back to the band
REACH = 3  # TPE stays within this factor of the best trial's value, on a logarithmic scale


def is_length(name: str) -> bool:
    return name.endswith("epochs")


def stretched(space: Space, trial: Trial, factor: float) -> Settings:
    """Return the trial's settings with more or fewer epochs, within the ceiling on cost."""
    lengths = {name: axis for name, axis in space.items() if is_length(name)}
    factor = min(factor, 0.8 / trial.cost) if trial.cost else factor
    return trial.settings | {n: a.nearest(trial.settings[n] * factor) for n, a in lengths.items()}


def moved(space: Space, settings: Settings, name: str, step: float) -> Settings:
    """Return the settings with one of them moved by a share of its range, up or stronger."""
    return settings | {name: value_at(space[name], position(space[name], settings[name]) + step)}


def sides(space: Space, main: str) -> list[str]:
    return [name for name in space if name != main and not is_length(name)]


def neighbours(space: Space, main: str, trials: Sequence[Trial]) -> Iterator[Settings]:
    """Yield settings that differ in one respect from the best trial, which is in the band."""
    best = max(trials, key=lambda trial: trial.value)  # of equals the first, or this would wander
    stronger = (
        trial
        for trial in line(main, best, trials)
        if position(space[main], trial.settings[main]) > position(space[main], best.settings[main])
    )
    if all(trial.strength != "too strong" for trial in stronger):
        yield moved(space, best.settings, main, LONG_STEP)
    for name in sides(space, main):
        yield moved(space, best.settings, name, SIDE_STEP)
    yield stretched(space, best, 2)


def new_lines(space: Space, main: str, trials: Sequence[Trial], best: Trial) -> Iterator[Settings]:
    """Yield the first points of lines that differ from the best trial's in one respect.

    They start at a strength that forgets, since many methods mend their harm as they go on.
    """
    weak, strong = ends(main, space[main], line(main, best, trials))
    start = (strong or weak or best) if best.kept and best.strength == "too weak" else best
    yield stretched(space, start, LONGER)
    for step, name in product((SIDE_STEP, -SIDE_STEP), sides(space, main)):
        settings = moved(space, start.settings, name, step)
        if strong and space[name].search.stronger:  # the main strength makes up for this one
            settings = moved(space, settings, main, -step)
        yield settings


def guesses(space: Space, trials: Sequence[Trial], best: Trial) -> Iterator[Settings | None]:
    """Yield the steps that follow from how strong the trials were, the likeliest first."""
    if (best.cost or 0) > 1:
        yield stretched(space, best, 1)
    strengths = [name for name, axis in space.items() if axis.search.stronger]
    if not strengths:
        return
    main, *others = strengths
    if not best.strength:
        yield from neighbours(space, main, trials)
        return
    first = next((trial for trial in trials if trial.strength), best)
    # Where only an audit fails, more epochs gain more than finding the band's very edge.
    most = LATER_LINES if best.value >= Stage.REQUIRED else FIRST_LINE
    if len(tried := line(main, first, trials)) < most:
        yield bisected(main, space[main], tried, LONG_STEP)
    if all(trial.strength != "too strong" for trial in trials):
        start = levelled_off(main, space[main], line(main, best, trials)) or best
        for name in others:
            yield bisected(name, space[name], line(name, start, trials), WIDE_STEP)
    if mends(space, best, trials):  # then more strength may mend more, though it is too strong
        yield moved(space, best.settings, main, SHORT_STEP)
    # Go on along the line that the last trial is on. A new choice starts one in the main setting,
    # and so does a change of the epochs, which bisecting them would only undo.
    names = [main, *(name for name in others if not is_length(name))]
    lines = {name: line(name, trials[-1], trials) for name in names}
    name = max(lines, key=lambda name: len(lines[name]))
    if len(lines[name]) < min(most, LATER_LINES + (best in lines[name])):
        step = LONG_STEP if min(trial.harm for trial in lines[name]) > FAR else SHORT_STEP
        yield bisected(name, space[name], lines[name], step)
    for settings in new_lines(space, main, trials, best):
        if all(trial.settings | {main: 0} != settings | {main: 0} for trial in trials):
            yield settings


def mends(space: Space, best: Trial, trials: Sequence[Trial]) -> bool:
    """Whether more epochs alone gave a trial that forgets with less harm."""
    lengths = {name: 0 for name in space if is_length(name)}
    return not best.kept and any(
        not one.kept
        and one.harm > best.harm
        and one.settings | lengths == best.settings | lengths
        and any(one.settings[name] < best.settings[name] for name in lengths)
        for one in trials
    )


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
        if (
            axis.search.log
            and trials
            and (axis.search.stronger or is_length(name) or not best.strength)
        ):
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
