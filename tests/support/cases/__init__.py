"""A tiny dataset and tiny runs for each task, so that engine tests cover them all.

Each module has `dataset(folder)`, which writes synthetic files and returns the dataset's config
keys, and `RUNS`, the config keys of runs (dropout off, batch size a multiple of four).
"""

import importlib
import pkgutil

MODULES = {
    module.name: importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
}
CASES = [(task, run) for task, module in MODULES.items() for run in module.RUNS]
