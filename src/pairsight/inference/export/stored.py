"""An ONNX export, opened in place of the model that it is of."""

from pathlib import Path

from pairsight.core.model import Model
from pairsight.core.model_folder import StoredModel
from pairsight.core.settings import RunSettings, TaskSpec
from pairsight.errors import UserError
from pairsight.inference.onnx_runner import IMAGES, Graph, OnnxRunner


def _arguments(inputs: list[str]) -> dict[str, list[str] | None]:
    """From flat names: `a_map` is the entry `map` of the argument `a`."""
    split = [name.partition("_")[::2] for name in inputs if name != IMAGES]
    named = {argument: [e for a, e in split if a == argument and e] for argument, _ in split}
    return {name: named.get(name) for name in (given.partition("_")[0] for given in inputs)}


class Export(StoredModel):
    def __init__(self, file: Path) -> None:
        super().__init__(file, "export")
        if self.description.get("format") != "onnx":
            raise UserError(
                f"{self.path} is a SavedModel, which is for TensorFlow's own tools. Give an ONNX "
                "export, or a model folder such as results/<run>/model."
            )

    @classmethod
    def at(cls, path: Path) -> "Export | None":
        """`path` may also be one of the export's files."""
        file = (path.parent if path.suffix == ".onnx" and path.is_file() else path) / "export.json"
        return cls(file) if file.is_file() else None

    def model(self, spec: TaskSpec) -> Model[RunSettings]:
        settings, description = self.settings(spec), self.description
        try:
            graphs = {
                name: Graph((self.path / f"{name}.onnx").read_bytes(), _arguments([*f["inputs"]]))
                for name, f in description["functions"].items()
            }
            traits = frozenset(description.get("traits", ()))
            runner = OnnxRunner(graphs, {}, traits, settings.framing()[1])
        except Exception as error:  # ONNX Runtime has no common base for its errors.
            raise UserError(
                f"{self.path} is damaged or incomplete ({str(error)[:200]}). Copy the whole "
                "folder again, or export the model again."
            ) from None
        facts = description["meta"], description["calibration"]
        return Model(
            runner, settings, *facts, seen=self.seen, identity=lambda: [self.key, "export"]
        )
