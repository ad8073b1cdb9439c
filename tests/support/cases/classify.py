from support.cases.reid import write_list, write_people

RUNS = {
    "auxiliary": {
        "model": "inception_v3_classifier",
        "weights": "none",
        "backbone": "small",
        "endpoint": "stage2",
        "auxiliary_endpoint": "stage1",
        "image_size": [16, 8],
        "dropout": 0,
        # Adam turns rounding noise in a gradient near zero into a whole step.
        "optimizer": "momentum",
        "batch_size": 16,
        "steps": 6,
    }
}


def dataset(folder):
    rows = [row[:2] for row in write_people(folder, identities=4, images=20)]
    return {"task": "classify", "train": write_list(folder / "train.csv", "path,label", rows)}
