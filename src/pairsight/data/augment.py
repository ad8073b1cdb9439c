"""Image operations on (height, width, 3) uint8 arrays. All randomness comes from `rng`."""

import math

import cv2
import numpy as np

# Batches are built in parallel already; OpenCV's own pool would only contend with TensorFlow's.
cv2.setNumThreads(0)

Size = tuple[int, int]
Range = tuple[float, float]


def resize(image: np.ndarray, size: Size) -> np.ndarray:
    if image.shape[:2] == tuple(size):
        return image
    return cv2.resize(image, (size[1], size[0]), interpolation=cv2.INTER_LINEAR)


def flip(image: np.ndarray) -> np.ndarray:
    return cv2.flip(image, 1)


def random_crop(
    image: np.ndarray, rng: np.random.Generator, area: Range, aspect: Range, tries: int = 100
) -> np.ndarray:
    """A window with this share of the area and this width/height, or else the whole image."""
    height, width = image.shape[:2]
    areas = rng.uniform(*area, tries) * height * width
    aspects = rng.uniform(*aspect, tries)
    heights, widths = np.rint(np.sqrt(areas / aspects)), np.rint(np.sqrt(areas * aspects))
    fitting = np.flatnonzero((heights <= height) & (widths <= width) & (heights * widths > 0))
    if not len(fitting):
        return image
    tall, wide = int(heights[fitting[0]]), int(widths[fitting[0]])
    top, left = rng.integers(height - tall + 1), rng.integers(width - wide + 1)
    return image[top : top + tall, left : left + wide]


def random_shift(image: np.ndarray, rng: np.random.Generator, share: float) -> np.ndarray:
    """Move by up to `share` of the height along each axis, repeating the edge."""
    height, width = image.shape[:2]
    pad = max(1, round(share * height))
    padded = cv2.copyMakeBorder(image, pad, pad, pad, pad, cv2.BORDER_REPLICATE)
    top, left = rng.integers(2 * pad + 1, size=2)
    return padded[top : top + height, left : left + width]


def random_erase(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Grey out one rectangle of 2% to 40% of the area; one that does not fit is skipped."""
    height, width = image.shape[:2]
    area, aspect = rng.uniform(0.02, 0.4) * height * width, rng.uniform(0.3, 1 / 0.3)
    tall, wide = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
    if tall > height or wide > width:
        return image
    top, left = rng.integers(height - tall + 1), rng.integers(width - wide + 1)
    erased = image.copy()
    erased[top : top + tall, left : left + wide] = 128
    return erased


def random_rotation(image: np.ndarray, rng: np.random.Generator, degrees: float) -> np.ndarray:
    """Nearest neighbour, with black corners."""
    height, width = image.shape[:2]
    centre = ((width - 1) / 2, (height - 1) / 2)
    matrix = cv2.getRotationMatrix2D(centre, rng.uniform(-degrees, degrees), 1)
    return cv2.warpAffine(image, matrix, (width, height), flags=cv2.INTER_NEAREST)


def random_colour(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Brightness within 32/255, saturation and contrast 0.5-1.5, hue within 0.2; in any order."""
    pixels = image.astype(np.float32) / 255
    for operation in rng.permutation(["brightness", "contrast", "saturation and hue"]):
        if operation == "brightness":
            pixels += np.float32(rng.uniform(-32, 32) / 255)
        elif operation == "contrast":
            mean = np.array(cv2.mean(pixels)[:3], np.float32)
            pixels = (pixels - mean) * np.float32(rng.uniform(0.5, 1.5)) + mean
        else:
            hsv = cv2.cvtColor(pixels.clip(0, 1), cv2.COLOR_RGB2HSV)
            hsv[..., 0] = (hsv[..., 0] + 360 * rng.uniform(-0.2, 0.2)) % 360
            hsv[..., 1] = np.minimum(hsv[..., 1] * rng.uniform(0.5, 1.5), 1)
            pixels = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
    return np.rint(pixels.clip(0, 1) * 255).astype(np.uint8)
