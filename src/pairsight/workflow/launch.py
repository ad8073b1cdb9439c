"""Runs one job with this copy of the package, whether or not the environment has it installed.

`-m MODULE` first runs that module's `main` instead.
"""

import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    package = Path(__file__).resolve().parents[1]
    sys.path[:] = [entry for entry in sys.path if Path(entry) != package / "workflow"]
    spec = importlib.util.spec_from_file_location("pairsight", package / "__init__.py")
    assert spec and spec.loader
    sys.modules["pairsight"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["pairsight"])
    named = sys.argv[1:2] == ["-m"]
    module = sys.argv[2] if named else "pairsight.workflow.main"
    del sys.argv[1 : 1 + 2 * named]
    importlib.import_module(module).main()
