"""The average of the perceptron and the class-dependent combiner: Ferrer et al. 2005, section 3.5."""

from srefuse.arrays import Mask, Model
from srefuse.fusion.base import Inputs, Penalty
from srefuse.fusion.combiners.class_dependent import ClassDependent
from srefuse.fusion.combiners.perceptron import Perceptron
from srefuse.fusion.regression import deviations


class ClassPerceptron(ClassDependent, kw_only=True):
    """Each of the two is brought to mean 0 and variance 1 on the tuning trials. Their mean is linear too."""

    penalty: Penalty = Perceptron().penalty

    def train(self, inputs: Inputs, is_target: Mask) -> Model:
        perceptron = Perceptron(prior=self.prior, penalty=self.penalty).train(inputs, is_target)
        classes = super().train(inputs, is_target)
        return {"perceptron": perceptron["shared"], **{f"classes.{name}": array for name, array in classes.items()}}

    def _tune(self, inputs: Inputs, is_target: Mask) -> None:
        def halved(model: Model) -> Model:
            outputs = self.combine(model, inputs)
            scaled = {name: rows / (2 * deviations(outputs)) for name, rows in model.items()}
            for rows in scaled.values():
                rows[..., -1] -= outputs.mean() / (2 * deviations(outputs))
            return scaled

        perceptron = halved({"shared": self.model_["perceptron"]})["shared"]
        classes = halved({name: self.model_[f"classes.{name}"] for name in ("shared", "by_class")})
        self.model_.update({name: rows + perceptron for name, rows in classes.items()})
        super()._tune(inputs, is_target)
