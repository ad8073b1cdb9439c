"""The config's JSON schema, for editors. `python -m pairsight.config.schema` prints it."""

from typing import Any

from pydantic.json_schema import models_json_schema

from pairsight.config.loading import ConfigFile
from pairsight.files import to_json
from pairsight.settings import Named
from pairsight.tasks import TASKS, get_spec


def _named_sections(model: type[Named] = Named) -> set[str]:
    return {n for kind in model.__subclasses__() for n in (kind.__name__, *_named_sections(kind))}


def config_schema() -> dict[str, Any]:
    tasks = [get_spec(name) for name in TASKS]
    datasets = [task.dataset_type for task in tasks]
    runs = {kind: task for task in tasks for kind in (task.run_type, *task.kinds)}
    models: list[Any] = [ConfigFile, *datasets, *runs]
    definitions = models_json_schema([(model, "validation") for model in models])[1]["$defs"]
    # A preset fills in what a run leaves out, and a section may be written as its name alone.
    for name in _named_sections() & set(definitions):
        definitions[name]["type"] = ["object", "string"]
        definitions[name].pop("required", None)
    for kind, task in runs.items():
        run = definitions[kind.__name__]
        run["required"] = ["dataset", "model"]
        run["properties"]["model"]["enum"] = list(task.presets)
        run["properties"]["seeds"] = {"type": "array", "description": "One run for each seed."}
        run["properties"]["splits"] = {"type": "integer", "description": "One run for each split."}
        if "fit" in run["properties"]:
            run["properties"]["backbone"]["type"] = ["string", "array"]
        run["properties"]["grid"] = {
            "type": "object",
            "description": "Keys with lists of values: one run for each combination.",
        }
    schema = definitions.pop("ConfigFile")
    for key, kinds in (("datasets", datasets), ("runs", runs)):
        choices = [{"$ref": f"#/$defs/{kind.__name__}"} for kind in kinds]
        schema["properties"][key]["additionalProperties"] = {"anyOf": choices}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "$defs": definitions,
    }


if __name__ == "__main__":
    print(to_json(config_schema()))
