"""Inference-only equivalents of other libraries' fitted estimators, made of plain arrays.

`storage.conversion` creates them, so that a stored model depends on no library's release. The
tree models are in `trees`.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from foldgauge.models.state import Stateful, declare_keys

ACTIVATIONS = {
    "identity": np.asarray,
    "relu": lambda values: np.maximum(values, 0),
    "tanh": np.tanh,
    "logistic": expit,
    "exp": np.exp,
}


@dataclass
class FrozenNetwork(Stateful):
    """A multilayer perceptron for regression. A linear model is one with a single layer."""

    state_keys = declare_keys("weights", "biases", "activations")

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    activations: list[str]  # for each layer, a key of ACTIVATIONS

    def predict(self, X: np.ndarray) -> NDArray[np.float64]:
        """Predict the target of each row."""
        for weight, bias, name in zip(self.weights, self.biases, self.activations, strict=True):
            X = ACTIVATIONS[name](X @ weight + bias)
        return X.ravel()


@dataclass
class FrozenClassifier(Stateful):
    """Base of the classifiers, whose subclasses implement `predict_proba`."""

    classes: np.ndarray

    def predict_proba(self, X: np.ndarray) -> NDArray[np.float64]:
        """Predict the class probabilities, shape (rows, classes)."""
        raise NotImplementedError

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Predict the most probable class of each row."""
        return self.classes[self.predict_proba(X).argmax(axis=1)]


def convert_logits(logits: np.ndarray) -> NDArray[np.float64]:
    """Convert logits to class probabilities. A single column is the second class's log odds."""
    if logits.shape[1] > 1:
        return softmax(logits, axis=1)
    return np.column_stack([1 - expit(logits), expit(logits)])


@dataclass
class FrozenLogistic(FrozenClassifier):
    """Binary or multinomial logistic regression."""

    state_keys = declare_keys("classes", "coefficients", "intercepts")

    coefficients: np.ndarray  # (logits, features)
    intercepts: np.ndarray

    def predict_proba(self, X: np.ndarray) -> NDArray[np.float64]:
        """Predict the class probabilities, shape (rows, classes)."""
        return convert_logits(X @ self.coefficients.T + self.intercepts)


@dataclass
class FrozenNaiveBayes(FrozenClassifier):
    """Gaussian naive Bayes."""

    state_keys = declare_keys("classes", "priors", "means", "variances")

    priors: np.ndarray
    means: np.ndarray  # (classes, features)
    variances: np.ndarray

    def predict_proba(self, X: np.ndarray) -> NDArray[np.float64]:
        """Predict the class probabilities, shape (rows, classes)."""
        deviances = [
            ((X - mean) ** 2 / variance + np.log(variance)).sum(axis=1)
            for mean, variance in zip(self.means, self.variances, strict=True)
        ]
        return softmax(np.log(self.priors) - np.transpose(deviances) / 2, axis=1)


@dataclass
class FrozenRules(Stateful):
    """A Cubist model: committees of rules, each with a box of conditions and a linear model."""

    state_keys = declare_keys("committees", "boxes", "models", "limits", "default", "bounds")

    committees: np.ndarray  # the committee index of each rule
    boxes: np.ndarray  # (rules, 2, features): a rule matches if low < x <= high, in float32
    models: np.ndarray  # (rules, features + 1), with the intercept last
    limits: np.ndarray  # (rules, 2): the range of each rule's prediction
    default: float  # a committee's prediction if none of its rules matches
    bounds: np.ndarray  # the range of the final prediction

    def predict(self, X: np.ndarray) -> NDArray[np.float64]:
        """Average the matching rules of each committee, and then the committees."""
        X = X.astype(np.float32)
        totals, counts = np.zeros((2, self.committees.max() + 1, len(X)))
        for committee, (low, high), model, limits in zip(
            self.committees, self.boxes, self.models, self.limits, strict=True
        ):
            rows = np.flatnonzero(((low < X) & (high >= X)).all(axis=1))
            totals[committee, rows] += (X[rows] @ model[:-1] + model[-1]).clip(*limits)
            counts[committee, rows] += 1
        means = np.where(counts > 0, totals / np.maximum(counts, 1), self.default)
        return means.mean(axis=0).clip(*self.bounds)
