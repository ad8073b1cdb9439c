"""The demo's data: drawn pedestrians, as ordinary image files and lists."""

from pairsight.tasks.reid.synthetic.dataset import draw_pedestrians

__all__ = ["draw_pedestrians"]
