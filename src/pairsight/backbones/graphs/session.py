"""One ONNX graph, as a function of named arrays."""

from collections.abc import Mapping

import numpy as np
import psutil


def usable_cores() -> int:
    process, cores = psutil.Process(), psutil.cpu_count(logical=False) or 1
    return min(cores, len(process.cpu_affinity())) if hasattr(process, "cpu_affinity") else cores


class Session:
    """`weights` are those that the graph lacks, by name. Several threads may call it at once."""

    def __init__(
        self, graph: bytes | str, weights: Mapping[str, np.ndarray] | None = None, threads: int = 0
    ) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # Errors are raised as well.
        # Left alone, it pins a spinning thread to each core, even to those of other people's jobs.
        options.intra_op_num_threads = threads or usable_cores()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        given = {k: onnxruntime.OrtValue.ortvalue_from_numpy(v) for k, v in (weights or {}).items()}
        if given:
            options.add_external_initializers(list(given), list(given.values()))
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self.inputs = {value.name: value for value in self._session.get_inputs()}
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.outputs = [value.name for value in self._session.get_outputs()]

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        found = self._session.run(self.outputs, {name: inputs[name] for name in self.inputs})
        return dict(zip(self.outputs, found, strict=True))
