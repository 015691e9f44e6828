"""Three linear models over the same features: the gain from a strong model, routine work, and a follow-up."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from data import Example, Scored
from features import BUCKETS, features
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, vstack
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge  # type: ignore[import-not-found]

Floats = NDArray[np.float64]

GAIN, ROUTINE, FOLLOW_UP = range(3)
# What an example of each level counts as, on the scale of the public prompts' labels.
LEVEL_GAINS = [0.1, 0.4, 0.8, 1.2]
LEAST_GAIN = 0.05
# A prompt keeps its whole gain while the chance that it is not routine is above this.
SURE_ENOUGH = 0.7


@dataclass(frozen=True)
class Design:
    ridge: float = 2.5
    # How much the weak models' failing counts beside the gain. What no model of 2024 could do, a later one may.
    failure_weight: float = 0.25
    discounts_routine: bool = True


@dataclass(frozen=True)
class Model:
    # One row for each bucket, and one column for each of the three models.
    weights: NDArray[np.int8]
    scales: Floats
    biases: Floats

    def outputs(self, rows: csr_matrix) -> Floats:
        return np.asarray(rows @ self.weights.astype(float) * self.scales + self.biases)

    def scores(self, rows: csr_matrix) -> Floats:
        outputs = self.outputs(rows)
        kept = np.minimum(expit(-outputs[:, ROUTINE]) / SURE_ENOUGH, 1)
        return np.asarray(np.maximum(outputs[:, GAIN], LEAST_GAIN) * kept)

    def to_bytes(self, percentiles: Floats) -> bytes:
        """The form that src/router/choice/difficulty/model.rs reads."""
        numbers = np.concatenate([self.scales, self.biases, percentiles])
        return numbers.astype("<f4").tobytes() + self.weights.tobytes()


class Corpus:
    def __init__(self, scored: list[Scored], examples: list[Example]) -> None:
        self.scored = scored
        self.examples = examples
        self.scored_rows = matrix([row.prompt for row in scored])
        self.example_rows = matrix([example.prompt for example in examples])

    def fit(self, design: Design, without_source: str = "", without_lines: frozenset[str] = frozenset()) -> Model:
        kept_scored = [place for place, row in enumerate(self.scored) if row.source != without_source]
        kept_examples = [place for place, example in enumerate(self.examples) if example.line not in without_lines]
        scored = [self.scored[place] for place in kept_scored]
        examples = [self.examples[place] for place in kept_examples]
        rows = vstack([self.scored_rows[kept_scored], self.example_rows[kept_examples]])

        # A large source counts for more than a small one, but not in proportion.
        sizes = Counter(row.source for row in scored)
        weights = np.array([(1000 / sizes[row.source]) ** 0.5 for row in scored] + [1.0] * len(examples))
        gains = [row.stronger - row.weak + design.failure_weight * (1 - row.weak) for row in scored]
        gains += [LEVEL_GAINS[example.level] for example in examples]
        is_routine = [False] * len(scored) + [example.level == 0 for example in examples]
        is_follow_up = [False] * len(scored) + [example.kind == "follow-ups" for example in examples]

        # The public prompts have no such labels, so they are only weak evidence of what is not routine.
        trust = np.array([0.1] * len(scored) + [1.0] * len(examples))
        fitted = [
            Ridge(alpha=design.ridge, solver="lsqr").fit(rows, gains, weights),
            classifier().fit(rows, is_routine, trust),
            classifier().fit(rows, is_follow_up, trust * np.where(is_follow_up, 10, 1)),
        ]
        exact = np.column_stack([np.ravel(part.coef_) for part in fitted])
        biases = np.array([np.ravel(part.intercept_)[0] for part in fitted])
        scales = np.abs(exact).max(axis=0) / 127
        rounded = np.round(exact / scales).astype(np.int8)
        if not design.discounts_routine:
            rounded[:, ROUTINE] = 0
        return Model(rounded, scales, biases)


def classifier() -> LogisticRegression:
    return LogisticRegression(C=50, solver="liblinear", random_state=0)


def matrix(prompts: list[str]) -> csr_matrix:
    cells = [(row, bucket, value) for row, prompt in enumerate(prompts) for bucket, value in features(prompt)]
    rows, buckets, values = zip(*cells, strict=True)
    return csr_matrix((values, (rows, buckets)), shape=(len(prompts), BUCKETS))
