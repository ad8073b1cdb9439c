"""Turns any source of weights into the prepared file that a warm start reads."""

from collections.abc import Mapping
from pathlib import Path

from pairsight import formats
from pairsight.backbones.catalog import Backbone, get_backbone
from pairsight.backbones.download import fetch_weights
from pairsight.backbones.hub import DownloadError
from pairsight.backbones.hub_models import check_model
from pairsight.backbones.locate import files_of
from pairsight.backbones.prepared import (
    HEAD,
    Arrays,
    Prepared,
    in_scope,
    read_safetensors,
    scopes_of,
)
from pairsight.backbones.readers import from_timm, read_keras, read_slim, with_timm_names
from pairsight.backbones.settings import CONVENTIONS, WeightSettings
from pairsight.backbones.timm_inceptions import FIRST_KERNELS, from_timm_inception
from pairsight.errors import UserError, suggest
from pairsight.files import Json
from pairsight.plugins import resolved

_SLIM_HEADS = ("Logits", "AuxLogits", "fc6", "fc7", "fc8")


def prepare_all(weights: Mapping[str, WeightSettings], target: Path) -> None:
    """Fetch each backbone's weights if need be, and write them under Pairsight's names."""
    try:
        first, *joined = (_prepared(*entry) for entry in weights.items())
    except DownloadError as error:
        if len(weights) == 1:
            raise
        raise DownloadError(f"{str(error).splitlines()[0]}\n{_how_to_supply(weights)}") from None
    first.write(target, *joined)


def _how_to_supply(weights: Mapping[str, WeightSettings]) -> str:
    sources = {name: get_backbone(name).weights for name in weights}
    files = [f"  {name}: {source.address}" for name, source in sources.items() if source]
    first, *others = weights
    joined = ", ".join(f"{{name: {name}, weights: {name}.safetensors}}" for name in others)
    return "\n".join(
        [
            "Fetch these files on a machine that can, and copy them here:",
            *files,
            "Then give their paths in the run:",
            f"  weights: {first}.safetensors",
            f"  fit: {{joined: [{joined}]}}",
            "Or set PAIRSIGHT_CACHE to a copy of the cache of a machine that has run this.",
        ]
    )


def _prepared(backbone_name: str, settings: WeightSettings) -> Prepared:
    backbone = get_backbone(backbone_name)
    conventions = check_model(settings.source, backbone_name) if settings.on_hub else {}
    path = fetch_weights(backbone_name, settings)
    source = settings.url or settings.source
    kind, names = _kind(path), "backbone"
    if kind == "safetensors":
        arrays, metadata = read_safetensors(path)
        arrays = arrays if backbone.converter else with_timm_names(arrays)
        converter = backbone.converter or (from_timm if "conv1.weight" in arrays else None)
        if backbone.archive and arrays.keys() & FIRST_KERNELS:
            arrays = from_timm_inception(arrays, backbone)
        elif "conv1.weight" not in arrays and _is_network(path, arrays):
            names, conventions = metadata.get("names", "network"), _trained_with(path, backbone)
            if "projection/kernel" in arrays and _stored_settings(path).get("fit"):
                arrays, names = _backbone_of_fitted(path, arrays, backbone.name), "backbone"
        elif converter and "names" not in metadata:
            arrays = resolved(converter)(arrays)
    elif kind == "hdf5":
        arrays = read_keras(path, backbone)
    elif backbone.slim_scope:
        arrays = read_slim(path, backbone)
    else:
        raise UserError(
            f"{path} is not a safetensors or .h5 file, and {backbone.name} cannot start from a "
            "TF-slim checkpoint. Set `weights` to imagenet, none or an earlier run's model."
        )
    root = backbone.slim_scope if kind == "slim" else None
    arrays = _renamed(arrays, settings.rename, root, source)
    if root:
        _check_fits(arrays, backbone, source)
    if backbone.archive and any(n.endswith("Conv2d_2a_3x3/BatchNorm/gamma") for n in arrays):
        conventions |= {"layout": "timm"} if kind == "safetensors" else {}
    return Prepared(arrays, names, backbone.name, source, conventions)


def _stored_settings(path: Path) -> Json:
    """Of the run whose backbone the model holds."""
    if not (file := path.with_name("model.json")).is_file():
        return {}
    description = formats.read("model", file)
    return dict(description.get("meta", {}).get("base") or description["settings"])


def _trained_with(path: Path, backbone: Backbone) -> Json:
    settings = _stored_settings(path)
    joined = {view["name"]: view for view in (settings.get("fit") or {}).get("joined", [])}
    weights = joined.get(backbone.name, settings).get("weights") or {}
    return {key: weights[key] for key in CONVENTIONS if weights.get(key)}


def _backbone_of_fitted(path: Path, arrays: Arrays, name: str) -> Arrays:
    """A fitted model's projections belong to its own data, so only a backbone carries over."""
    scope = "backbone" if _stored_settings(path)["backbone"] == name else f"joined/{name}"
    own = {n.removeprefix(f"{scope}/"): a for n, a in arrays.items() if in_scope(n, scope)}
    if not own:
        raise UserError(
            f"{path.parent} holds no {name}. Set `backbone: {_stored_settings(path)['backbone']}`, "
            "or start from `weights: imagenet`."
        )
    return own


def _kind(path: Path) -> str:
    """By content, because a mirror's URL need not end in the file's name."""
    if files_of(path) != [path]:
        return "slim"
    with path.open("rb") as stream:
        start = stream.read(10)
    if start.startswith(b"\x89HDF"):
        return "hdf5"
    return "safetensors" if start[8:] == b'{"' or path.suffix == ".safetensors" else "slim"


def _is_network(path: Path, arrays: Arrays) -> bool:
    return path.with_name("model.json").is_file() or any(
        "backbone" in name.split("/") for name in arrays
    )


def _renamed(arrays: Arrays, rename: dict[str, str], root: str | None, source: str) -> Arrays:
    """Apply the longest matching prefix, written with or without the TF-slim root scope."""

    def rootless(name: str) -> str:
        return name.removeprefix(f"{root}/") if root else name

    renamed: Arrays = {}
    origins: dict[str, str] = {}
    used = set()
    for origin, array in arrays.items():
        name = origin
        matches = [
            (form[len(old) :].lstrip("/"), old)
            for form in (origin, rootless(origin))
            for old in rename
            if in_scope(form, old)
        ]
        if matches:
            rest, old = min(matches, key=lambda match: len(match[0]))
            name = f"{rename[old]}/{rest}".strip("/")
            used.add(old)
        name = rootless(name)
        if root and name.split("/")[0] in _SLIM_HEADS:
            name = f"{HEAD}/{name}"
        if name in renamed:
            raise UserError(
                f"{source}: `weights.rename` gives both {origins[name]} and {origin} the name "
                f"{name}. Rename one of them to a scope that is not used."
            )
        renamed[name], origins[name] = array, origin
    for old in rename:
        if old not in used:
            known = {scope for name in arrays for scope in scopes_of(rootless(name))[:2]}
            raise UserError(f"{source} has no scope '{old}' to rename. {suggest(old, known)}")
    return renamed


def _check_fits(arrays: Arrays, backbone: Backbone, source: str) -> None:
    """Another network's checkpoint is refused here, before training takes a GPU."""
    scopes = {name.split("/")[0] for name in arrays}
    if scopes.isdisjoint(backbone.endpoints):
        raise UserError(
            f"{source} has no layer of {backbone.name} under {backbone.slim_scope}. Its scopes "
            f"are: {', '.join(sorted(scopes)) or 'none'}. Check the backbone, or map the scope "
            f"with `weights.rename: {{<scope>: {backbone.slim_scope}}}`."
        )
