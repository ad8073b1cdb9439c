from support.cases.reid import write_list, write_people

RUNS = {
    "windows": {
        "model": "spatial_transformer",
        "weights": "none",
        "backbone": "small",
        "endpoint": "stage1",
        "image_size": [16, 8],
        "localiser_width": 8,
        "learning_rate_multipliers": {"localiser": 0.1},
        "dropout": 0,
        "batch_size": 16,
        "steps": 6,
    }
}


def dataset(folder):
    tags = {"p00": "0 2", "p01": "1", "p02": "", "p03": "2 3"}
    people = write_people(folder, identities=4, images=20)
    rows = [(path, who, index // 2, tags[who]) for index, (path, who, _) in enumerate(people)]
    header = "path,class,identifier,attributes"
    return {"task": "attributes", "train": write_list(folder / "train.csv", header, rows)}
