"""Table 6: the two single-stream CNNs, joined by a classical rule. The rule's numbers become part of the graph."""

from typing import ClassVar

import numpy as np
import torch
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from torch import Tensor

from affordant.methods.base.recognition import RecognitionData, sketch
from affordant.methods.recognition_paper.vgg import PaperNetwork, PaperSettings, presets
from affordant.structures.arrays import Floats


class _Classical(PaperNetwork):
    """The streams share nothing, so training them side by side is training each alone."""

    presets: ClassVar = presets(PaperSettings())
    learns = ("object", "affordance")

    def __init__(self, settings: PaperSettings, data: RecognitionData) -> None:
        super().__init__(settings, data)
        self.appearance, self.affordance = self.tower("appearance", "RL7"), self.tower("flow", "RL7")
        self.objects, self.affordances = self.classifier("object"), self.classifier("affordance")

    def before_finish(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Each stream's own logits, and both RL7 vectors."""
        appearance, affordance = self.appearance(inputs[0])[:, 0], self.affordance(inputs[1])[:, 0]
        return self.objects(appearance), self.affordances(affordance), torch.cat([appearance, affordance], dim=1)

    def forward(self, appearance: Tensor, flow: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        objects, affordances, features = self.before_finish(appearance, flow)
        return self.rule(objects, affordances, features), affordances, sketch(features)

    def rule(self, objects: Tensor, affordances: Tensor, features: Tensor) -> Tensor:
        raise NotImplementedError

    def training_set(self) -> tuple[Floats, list[int]]:
        features = self.predict(self.data.clips, self.before_finish)["embedding"]
        return features, [self.data.targets(clip)["object"] for clip in self.data.clips]

    def keep(self, **arrays: object) -> None:
        for name, values in arrays.items():
            self.register_buffer(name, torch.tensor(np.asarray(values), dtype=torch.float32))


class ProductRule(_Classical):
    """P(object | appearance) times the chance that the affordance is one that the object offers."""

    pairs: Tensor

    def finish(self) -> None:
        self.keep(pairs=self.data.pair_table())

    def rule(self, objects: Tensor, affordances: Tensor, features: Tensor) -> Tensor:
        return objects.log_softmax(1) + (affordances.softmax(1) @ self.pairs.T).clamp(min=1e-6).log()


class SupportVectors(_Classical):
    """One RBF machine for each object against the rest."""

    vectors: Tensor
    coefficients: Tensor
    intercepts: Tensor
    gamma: Tensor

    def finish(self) -> None:
        features, classes = self.training_set()
        gamma = 1 / (features.shape[1] * max(float(features.var()), 1e-12))  # scikit-learn's "scale"
        machines = OneVsRestClassifier(SVC(gamma=gamma)).fit(features, np.eye(max(classes) + 1)[classes]).estimators_
        coefficients = np.zeros((len(features), len(machines)))
        for column, machine in enumerate(machines):
            coefficients[machine.support_, column] = machine.dual_coef_[0]
        used, intercepts = coefficients.any(axis=1), [machine.intercept_[0] for machine in machines]
        self.keep(vectors=features[used], coefficients=coefficients[used], intercepts=intercepts, gamma=gamma)

    def rule(self, objects: Tensor, affordances: Tensor, features: Tensor) -> Tensor:
        distances = (
            features.square().sum(1, keepdim=True) - 2 * features @ self.vectors.T + self.vectors.square().sum(1)
        )
        return (-self.gamma * distances).exp() @ self.coefficients + self.intercepts


class NaiveBayes(_Classical):
    means: Tensor
    variances: Tensor
    priors: Tensor

    def finish(self) -> None:
        # Many ReLU outputs are constant within a class, so the variances need a real floor.
        model = GaussianNB(var_smoothing=1e-2).fit(*self.training_set())
        self.keep(means=model.theta_, variances=model.var_, priors=model.class_prior_)

    def rule(self, objects: Tensor, affordances: Tensor, features: Tensor) -> Tensor:
        misfit = (features[:, None] - self.means).square() / self.variances + self.variances.log()
        return self.priors.log() - misfit.sum(2) / 2
