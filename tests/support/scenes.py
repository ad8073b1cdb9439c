"""Synthetic whole frames and clips, and a real ONNX detector that finds what is pasted in them."""

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

WIDTH, HEIGHT, GROUND = 640, 360, 10
SIZE = 64, 128


def scene(*placed):
    """Each is a crop's file and its left side, which must leave it within a half of the frame."""
    frame = Image.new("RGB", (WIDTH, HEIGHT), (GROUND,) * 3)
    for file, left in placed:
        frame.paste(Image.open(file).resize(SIZE, Image.Resampling.NEAREST), (left, 100))
    return frame


def box_at(left):
    return [left, 100, left + SIZE[0], 100 + SIZE[1]]


def write_clip(path, frames, rate=6):
    codec = cv2.VideoWriter_fourcc(*("MJPG" if str(path).endswith(".avi") else "mp4v"))
    writer = cv2.VideoWriter(str(path), codec, rate, (WIDTH, HEIGHT))
    for frame in frames:
        writer.write(np.array(frame)[..., ::-1])
    writer.release()


def write_detector(path, layout="yolov5", names=None):
    """It boxes what is bright in each half of a frame, as the first of three classes."""
    nodes, constants, top = [], [], (WIDTH - HEIGHT) // 2

    def op(kind, *inputs, **attributes):
        for own in (own for own in inputs if not isinstance(own, str)):
            constants.append(numpy_helper.from_array(np.asarray(own), f"c{len(constants)}"))
        fresh = iter(constants[-sum(not isinstance(own, str) for own in inputs) :])
        inputs = [own if isinstance(own, str) else next(fresh).name for own in inputs]
        nodes.append(helper.make_node(kind, inputs, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    inner = op("Slice", op("ReduceMax", "images", axes=[1]), [top], [top + HEIGHT], [2])
    bright = op("Cast", op("Greater", inner, np.float32(0.2)), to=TensorProto.FLOAT)
    halves = op("Transpose", op("Reshape", bright, [HEIGHT, 2, WIDTH // 2]), perm=[1, 0, 2])
    across = np.arange(WIDTH, dtype=np.float32).reshape(2, 1, -1)
    down = np.arange(top, top + HEIGHT, dtype=np.float32)[:, None]

    def most(values):
        return op("Reshape", op("ReduceMax", op("Mul", halves, values), axes=[1, 2]), [2, 1])

    starts = op("Sub", np.float32(999), op("Concat", most(999 - across), most(999 - down), axis=1))
    ends, sure = op("Concat", most(across + 1), most(down + 1), axis=1), most(np.float32(0.9))
    centres = op("Mul", op("Add", starts, ends), np.float32(0.5)), op("Sub", ends, starts)
    first = np.float32([[1, 0, 0]] * 2)
    columns = {
        "yolov5": [*centres, sure, first],
        "yolov8": [*centres, op("Mul", sure, first)],
        "end-to-end": [starts, ends, sure, first[:, 1:2]],
    }[layout]
    table = op("Unsqueeze", op("Pad", op("Concat", *columns, axis=1), [0, 0, 98, 0]), [0])
    table = op("Transpose", table, perm=[0, 2, 1]) if layout == "yolov8" else table
    image = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, WIDTH, WIDTH])
    output = helper.make_tensor_value_info(table, TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "bright", [image], [output], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"names": str(names)} if names else {})
    onnx.save(model, path)
    return path
