"""Starting TensorFlow: the settings that must be made before it is imported."""

import os
import sys
import tempfile
from importlib.util import find_spec

from pairsight.errors import UserError


def start_tensorflow() -> None:
    if not find_spec("tensorflow"):
        raise UserError(
            "This needs TensorFlow, which the light install lacks. Install the whole of Pairsight, "
            "or use a model that has its graphs.npz, or an ONNX export."
        )
    # Else the first op takes all of each GPU's memory. It is read then, and not on import.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    _import_quietly()
    import tensorflow as tf

    # A GPU would round float32 products to ten bits: too few for Muon, a fit or an export's check.
    tf.config.experimental.enable_tensor_float_32_execution(False)


def _import_quietly() -> None:
    """With oneDNN on, and without the start-up banner unless the import fails."""
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if "TF_CPP_MIN_LOG_LEVEL" in os.environ and os.environ["TF_CPP_MIN_LOG_LEVEL"] < "2":
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stderr.flush()
    stderr = os.dup(2)
    with tempfile.TemporaryFile() as banner:
        os.dup2(banner.fileno(), 2)
        try:
            import tensorflow  # noqa: F401
        except BaseException:
            banner.seek(0)
            os.write(stderr, banner.read())
            raise
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
