import shutil
from pathlib import Path

import numpy as np
import pytest
from support.cases import text as case
from support.engine import ingested

from pairsight.data.store.tfrecord import frame
from pairsight.errors import UserError
from pairsight.tasks import get_task
from pairsight.tasks.text.records import BOX, CORNERS
from pairsight.tasks.text.settings import TextDataset
from pairsight.tasks.text.words import Split


@pytest.fixture
def scenes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(case.dataset(Path())["train"])


def read(train="scenes", **values):
    return get_task("text").read(TextDataset(task="text", train=str(train), **values))


def contents(**values):
    """Each image's name, with its pixels and words as training gets them."""
    data, found = ingested(Path("ingested"), task="text", **values), {}
    for split in (Split.from_arrays(data.arrays, name) for name in ("train", "val", "test")):
        for image, name, words in zip(split.images, split.names, split.words, strict=True):
            assert name not in found
            found[name] = data.images.content(image), words.corners.tolist(), list(words.ignored)
    return found


def move_truth(scenes, folder):
    Path(folder).mkdir(parents=True)
    return [file.rename(Path(folder, file.name)) for file in scenes.glob("gt_*")]


def write_records(path, examples):
    import tensorflow as tf

    def feature(values):
        if values and isinstance(values[0], bytes):
            return {"bytes_list": {"value": values}}
        return {
            "int64_list" if values and type(values[0]) is int else "float_list": {"value": values}
        }

    messages = [
        tf.train.Example(features={"feature": {k: feature(v) for k, v in example.items()}})
        for example in examples
    ]
    Path(path).write_bytes(b"".join(frame(message.SerializeToString()) for message in messages))


def examples(clean, key="label", marks=(1, -1)):
    for name, (image, corners, ignored) in clean.items():
        columns = (np.reshape(corners, (-1, 4, 2)) / (48, 32)).reshape(-1, 8).T.tolist()
        boxes = dict(zip(CORNERS, columns, strict=True)) | {key: [marks[int(i)] for i in ignored]}
        yield {"image/encoded": [image], "image/filename": [name.encode()]} | {
            BOX + key: values for key, values in boxes.items()
        }


def test_every_form_gives_the_same_dataset(scenes):
    clean = contents(train=scenes)
    assert len(clean) == 24
    assert clean["img_4"][2] == [True, False]
    assert clean["img_8"][1] == []

    move_truth(scenes, "scenes/labels")
    assert contents(train=scenes) == clean
    shutil.move("scenes/labels", "truth")
    assert contents(train=scenes, train_truth="truth") == clean
    shutil.make_archive("truth", "zip", base_dir="truth")
    assert contents(train=scenes, train_truth="truth.zip") == clean
    rows = [f"scenes/{name}.png;truth\\gt_{name}.txt" for name in clean]
    for header in ([], ["File name;Annotation"]):
        Path("list.csv").write_text("\n".join(header + rows))
        assert contents(train="list.csv") == clean
    Path("images.txt").write_text("\n".join(f"scenes/{name}.png" for name in clean))
    assert contents(train="images.txt", train_truth="truth.zip") == clean
    for marking in (("label", (1, -1)), ("ignored", (0, 1))):
        write_records("icdar2015_train.tfrecord", examples(clean, *marking))
        assert contents(train="icdar2015_train.tfrecord") == clean


def test_every_ground_truth_that_is_read_is_watched(scenes):
    assert {scenes, *scenes.glob("gt_*")} == set(read().watched)
    files = move_truth(scenes, "truth")
    assert {scenes, Path("truth"), *files} == set(read(train_truth="truth").watched)
    shutil.make_archive("truth", "zip", "truth")
    assert {scenes, Path("truth.zip")} == set(read(train_truth="truth.zip").watched)
    Path("list.csv").write_text("image,truth\nscenes/img_1.png,truth/gt_img_1.txt\n")
    assert set(read("list.csv").watched) == {Path("list.csv"), Path("truth/gt_img_1.txt")}


def test_equal_names_pair_within_their_own_folders(scenes):
    for part, number in (("a", 1), ("b", 2)):
        for kind, name in (("images", "img_{}.png"), ("truth", "gt_img_{}.txt")):
            Path(kind, part).mkdir(parents=True)
            shutil.copy(scenes / name.format(number), Path(kind, part, name.format(1)))
    words = read("images", train_truth="truth").frames["train"]["words"]
    assert [len(each.corners) for each in words] == [1, 2]

    shutil.rmtree("truth/b")
    with pytest.raises(UserError, match=r"fits both images/a/img_1\.png and images/b/img_1\.png"):
        contents(train="images", train_truth="truth")


def test_bad_rows_are_named_or_drop_their_whole_image(scenes):
    (scenes / "gt_img_1.txt").unlink()
    with (scenes / "gt_img_2.txt").open("a") as stream:
        stream.write("1,2,3,word\n")
    with pytest.raises(UserError) as error:
        contents(train=scenes)
    assert "scenes/img_1.png has no gt_img_1.txt" in str(error.value)
    assert "scenes/gt_img_2.txt, row 3: '1,2,3,word'" in str(error.value)
    kept = contents(train=scenes, on_bad_rows="skip")
    assert len(kept) == 22
    assert not {"img_1", "img_2"} & kept.keys()


def test_mistaken_sources_say_what_to_do(scenes):
    clean = contents(train=scenes)
    move_truth(scenes, "truth")
    with pytest.raises(UserError, match="name that as `train_truth`"):
        read()
    with pytest.raises(UserError, match="neither a folder nor a readable zip"):
        read(train_truth="scenes/img_1.png")
    write_records("pairs.tfrecord", [{"image/encoded_a": [b"a"]}])
    with pytest.raises(UserError, match="Check the dataset's `task`"):
        read("pairs.tfrecord")

    good = list(examples(clean))[:3]
    worded = next(example for example in examples(clean) if len(example[BOX + "x1"]) == 2)
    bad = [worded | {BOX + "x1": [0.5]}, worded | {BOX + "x1": [40.0, 41.0]}]
    write_records("train.tfrecord", good + bad)
    short, pixels = read("train.tfrecord").problems
    assert (short.row, pixels.row) == (4, 5)
    assert "differ in length" in short.cause
    assert "not fractions" in pixels.cause
    with pytest.raises(UserError, match="several splits"):
        read("*.tfrecord")


def test_boxes_that_do_not_fit_their_image_are_reported(scenes):
    (scenes / "gt_img_1.txt").write_text("100,0,140,0,140,9,100,9,far\n")
    (scenes / "gt_img_2.txt").write_text("0.1,0.1,0.5,0.1,0.5,0.3,0.1,0.3,fractions\n")
    warnings = " ".join(ingested(Path("out"), task="text", train=scenes).manifest["warnings"])
    assert "outside their image (such as in scenes/img_1.png)" in warnings
    assert "less than a pixel (such as in scenes/img_2.png)" in warnings
