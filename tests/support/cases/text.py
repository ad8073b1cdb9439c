import numpy as np
from PIL import Image

RUNS = {
    "pixellink": {
        "model": "pixellink_4s",
        "weights": "none",
        "backbone": "small",
        "endpoint": "stage3",
        "context_width": 8,
        "image_size": [32, 32],
        "min_word_side": 4,
        "batch_size": 8,
        "steps": 6,
        "evaluation": {"image_size": [32, 48], "min_side": 4, "min_area": 32},
    }
}


def dataset(folder, seed=0):
    """Bright bars stand for words. Some images have none, and some a don't-care one."""
    rng, images = np.random.default_rng(seed), folder / "scenes"
    images.mkdir(parents=True)
    for number in range(24):
        pixels, lines = rng.integers(0, 90, (32, 48, 3), np.uint8), []
        for top in (3, 19)[: number % 8]:
            left, right = rng.integers(0, 16), rng.integers(32, 48)
            pixels[top : top + 10, left:right] += 160
            text = "###" if (number + top) % 7 == 0 else "word"
            lines.append(
                f"{left},{top},{right},{top},{right},{top + 10},{left},{top + 10},{text}\n"
            )
        Image.fromarray(pixels).save(images / f"img_{number}.png")
        (images / f"gt_img_{number}.txt").write_text("".join(lines))
    return {"task": "text", "train": str(images)}
