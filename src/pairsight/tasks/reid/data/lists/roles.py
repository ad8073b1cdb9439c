"""The columns of re-identification lists."""

from pairsight.data.lists import IMAGE, IMAGE_NAMES, Role, Table, name_key
from pairsight.tasks.reid.data.settings import ReidDataset


def _side(name: str, marks: tuple[str, ...]) -> Role:
    names = [f"{stem}_{mark}" for stem in (*IMAGE_NAMES, "im", "face") for mark in marks]
    names += [f"{mark}_{stem}" for stem in IMAGE_NAMES for mark in marks]
    names += [f"{stem}{mark}_path" for stem in ("image", "img") for mark in marks]
    return Role(name, tuple(names), "image", vague_names=marks[2:], repeats=True)


PAIR_ROLES = (
    _side("image_a", ("1", "x", "a", "left", "first")),
    _side("image_b", ("2", "y", "b", "right", "second")),
    Role(
        "label",
        (
            *("labels", "target", "same", "is_same", "same_person", "same_identity", "match"),
            *("is_match", "decision", "genuine", "ground_truth", "truth", "y_true"),
        ),
        "label",
        vague_names=("similarity", "similar", "y", "class"),
    ),
)
IDENTITY_ROLES = (
    IMAGE,
    Role(
        "identity",
        (
            *("identity_id", "person", "person_id", "pid", "subject", "subject_id", "individual"),
            *("individual_id", "vehicle_id", "animal_id", "individual_name"),
            *("MarkedIndividual.individualID", "Encounter.individualID"),
        ),
        vague_names=("label", "id", "class", "class_id", "target", "name"),
        last_names=(
            *("label_group", "item_id", "product_id", "group_id", "landmark_id", "car_id"),
            *("whale_id", "turtle_id", "dog_id", "cow_id", "writer_id", "signer_id", "sku"),
        ),
    ),
    Role("camera", ("camera_id", "cam", "cam_id", "cid"), required=False),
)


def only(dataset: ReidDataset, *roles: Role) -> ReidDataset:
    """One `columns` serves all of a dataset's lists, which may be of several kinds."""
    columns = {r.name: dataset.columns[r.name] for r in roles if r.name in dataset.columns}
    return dataset.model_copy(update={"columns": columns})


def has_column(table: Table, dataset: ReidDataset, role: Role) -> bool:
    """Whether the header has one of the role's usual names, or the one that `columns` gives."""
    given = dataset.columns.get(role.name)
    wanted = role.tiers()[0] if given is None else [name_key(str(given))]
    return any(name_key(name) in wanted for name in table.names or ())
