"""Commands that act on a project folder."""


def record_inputs() -> None:
    """Version data/ and digest every dataset of config/config.yaml. `dvc repro` calls this."""
    from pairsight.workflow import versioning

    versioning.record_inputs()
