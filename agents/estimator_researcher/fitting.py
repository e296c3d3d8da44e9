"""Fit estimators, and pick the one with the best Brier score across folds of whole intents.

The validator's reserved intents are never read. Every weight but one is fitted as if an intent
had no earlier result, since that is what most predictions face; the weight of earlier results
is fitted last, on what the others miss. Without scikit-learn only constants and rates are tried.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from statistics import fmean
from typing import Any

from ...contracts.base import Model
from ...contracts.estimation.estimator import (
    FACTORS,
    MAX_LEVELS,
    Estimator,
    Slope,
    reported,
    trials,
)
from ...contracts.estimation.gate import Backtest, EstimatorBar, base_rate, score
from ...contracts.estimation.leaks import MIN_SUPPORT, gives_away, leaks, support
from ...contracts.estimation.rows import MAX_FEATURES, Metric, Row, bucket, split
from ...contracts.estimation.scores import Pair, brier, replay

_FOLDS = 4

Recipe = Callable[[Sequence[Row], Metric], Estimator]


class Fit(Model):
    estimator: Estimator
    figures: Backtest
    """From cross-validation. The validator's own backtest decides."""


def fit_estimator(
    rows: Sequence[Row], metric: Metric, incumbent: Estimator | None, bar: EstimatorBar
) -> Fit | None:
    """The best estimator of a metric, good enough or not; None if too few intents report it."""
    own = split([row for row in rows if row.actual(metric) is not None])[0]
    tasks = reported(own, metric)
    own = [row for task in sorted(tasks) for row in tasks[task]]
    intents = sorted({row.intent for row in own}, key=lambda i: (bucket(i, 2**32, "fold"), i))
    if len(intents) < max(bar.min_intents // 2, _FOLDS):
        return None
    fold_of = {intent: index % _FOLDS for index, intent in enumerate(intents)}

    best: tuple[float, Estimator, list[Pair], list[Pair]] | None = None
    for recipe in _recipes(own):
        said: list[Pair] = []
        blind: list[Pair] = []
        for fold in range(_FOLDS):
            taught = [row for row in own if fold_of[row.intent] != fold]
            tested = [row for row in own if fold_of[row.intent] == fold]
            estimator = _with_earlier(recipe(taught, metric), taught)
            said += replay(estimator, tested)
            blind += replay(estimator, tested, earlier=False)
        loss = brier(said) + brier(blind)
        # The simplest recipes come first, and yield only to one that is better by a margin.
        if best is None or loss < best[0] * 0.98:
            estimator = _with_earlier(recipe(own, metric), own)
            if not leaks(estimator, own):
                best = loss, estimator, said, blind
    assert best  # a constant leaks nothing
    _, estimator, said, blind = best
    figures = score(said, blind, incumbent, metric, base_rate(own, metric), bar)
    return Fit(estimator=estimator, figures=figures)


def _recipes(rows: Sequence[Row]) -> list[Recipe]:
    factors = [factor for factor in FACTORS if len({row.level(factor) for row in rows}) > 1]
    factors = [factor for factor in factors if _levels(rows, factor)]
    recipes: list[Recipe] = [_constant, *(partial(_rates, factor) for factor in factors)]
    features = _honest_features(rows)
    if find_spec("sklearn") and (len(factors) > 1 or features):
        recipes += [partial(_regression, features, penalty) for penalty in (5, 0.5)]
    return recipes


def _levels(rows: Sequence[Row], factor: str) -> list[str]:
    seen = support(rows, factor)
    common = sorted(seen, key=lambda level: (-seen[level], level))[:MAX_LEVELS]
    return [level for level in common if seen[level] >= MIN_SUPPORT]


def _numbers(rows: Sequence[Row], feature: str) -> list[float]:
    values = (row.facts.get(feature) for row in rows)
    return [float(value) for value in values if isinstance(value, int | float)]


def _standardised(rows: Sequence[Row], feature: str) -> Slope | None:
    """A slope of one a standard deviation, bounded so that an outlier cannot run away with it."""
    values = sorted(_numbers(rows, feature))
    if not values:
        return None
    low, high = values[len(values) // 100], values[-1 - len(values) // 100]
    values = [min(max(value, low), high) for value in values]
    if high - low < 1e-9:
        return None
    mean = min(max(fmean(values), low), high)
    spread = math.sqrt(fmean([(value - mean) ** 2 for value in values]))
    return Slope(weight=1 / spread, centre=mean, low=low, high=high)


def _honest_features(rows: Sequence[Row]) -> list[str]:
    seen = Counter(name for row in rows for name in row.facts if 0 < len(name) <= 64)
    return [
        name
        for name in sorted(seen, key=lambda name: (-seen[name], name))[:MAX_FEATURES]
        if (slope := _standardised(rows, name))
        and not gives_away([slope.term(row.facts.get(name)) for row in rows], rows)
    ]


def _constant(rows: Sequence[Row], metric: Metric) -> Estimator:
    values = [row.actual(metric) or 0.0 for row in rows]
    # Half a success more, so that a run of one result is not taken for certainty.
    mean = (sum(values) + 0.5) / (len(values) + 1) if metric == "p_success" else fmean(values)
    return Estimator(metric=metric, kind="constant", intercept=mean)


def _rates(factor: str, rows: Sequence[Row], metric: Metric) -> Estimator:
    """Each level's mean, pulled towards the overall one as if by ten average intents."""
    mean, seen = _constant(rows, metric).intercept, support(rows, factor)
    gaps: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        gaps[row.level(factor)].append((row.actual(metric) or 0.0) - mean)
    weights = {
        level: fmean(gaps[level]) * seen[level] / (seen[level] + 10)
        for level in _levels(rows, factor)
    }
    return Estimator(metric=metric, kind="rates", intercept=mean, levels={factor: weights})


def _regression(
    features: Sequence[str], penalty: float, rows: Sequence[Row], metric: Metric
) -> Estimator:
    import numpy as np

    linear_model: Any = import_module("sklearn.linear_model")
    levels = [(factor, level) for factor in FACTORS for level in _levels(rows, factor)]
    slopes = {name: slope for name in features if (slope := _standardised(rows, name))}
    actual = [row.actual(metric) or 0.0 for row in rows]
    if len(set(actual)) == 1 or not (levels or slopes):
        return _constant(rows, metric)

    named = {factor: np.array([row.level(factor) for row in rows]) for factor in FACTORS}
    columns = [named[factor] == level for factor, level in levels]
    columns += [
        np.array([s.term(row.facts.get(name)) for row in rows]) for name, s in slopes.items()
    ]
    inputs = np.column_stack(columns).astype(np.float32)
    # Attempts at one intent are alike, so an input that they share has fewer witnesses than
    # rows. Scaling it down raises its penalty to match.
    numbered = {task: index for index, task in enumerate(dict.fromkeys(row.task for row in rows))}
    task = np.array([numbered[row.task] for row in rows])
    scales: list[float] = []
    for column in inputs.T:
        shared = np.square(np.bincount(task, column)).sum() / max(np.square(column).sum(), 1e-9)
        scales.append(1 / math.sqrt(max(shared, 1)))

    if metric == "p_success":
        model = linear_model.LogisticRegression(C=1 / penalty, max_iter=500)
    else:
        model = linear_model.Ridge(alpha=penalty)
    model.fit(inputs * np.array(scales), actual)
    weights = [float(w) * scale for w, scale in zip(model.coef_.ravel(), scales, strict=True)]
    by_factor: dict[str, dict[str, float]] = defaultdict(dict)
    for (factor, level), weight in zip(levels, weights, strict=False):
        by_factor[factor][level] = weight
    for slope, weight in zip(slopes.values(), weights[len(levels) :], strict=True):
        slope.weight *= weight
    return Estimator(
        metric=metric,
        kind="logistic" if metric == "p_success" else "linear",
        intercept=float(model.intercept_.ravel()[0]),
        levels=by_factor,
        features=slopes,
    )


def _with_earlier(estimator: Estimator, rows: Sequence[Row]) -> Estimator:
    repeats = [trial for trial in trials(estimator, rows) if trial.surprise]
    if len({trial.row.task for trial in repeats}) < 10:
        return estimator
    # A probability moves a quarter as far as its log odds do.
    step = 0.8 if estimator.kind == "logistic" else 0.2

    def loss(weight: float) -> float:
        return sum(
            (estimator.figure(t.total + weight * t.surprise) - t.actual) ** 2 for t in repeats
        )

    return estimator.model_copy(update={"earlier": min((step * n for n in range(9)), key=loss)})
