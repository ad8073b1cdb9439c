"""Each metric's name, and what it means in a phrase."""

import re

LABELS = {"auc": "AUC", "eer": "EER", "f": "F", "f1": "F1", "tar": "TAR", "far": "FAR"}
LABELS |= {f"{kind}{k}": f"{kind}-{k}" for kind in ("rank", "top") for k in (1, 5, 10)}

MEANINGS = {
    "rank1": "the first match is right",
    "rank5": "a right match is among the first five",
    "rank10": "a right match is among the first ten",
    "mAP": "how early all the right ones come",
    "mINP": "how early the hardest right match comes",
    "auc": "a same pair outscores a different one",
    "eer": "errors when both kinds are equal; lower is better",
    "accuracy": "decided rightly",
    "catalogue_first": "in the whole catalogue, the right one is first",
    "catalogue_first_five": "the right individual is among the first five",
    "catalogue_named": "rightly named without a person's help",
    "catalogue_identities": "individuals in the whole catalogue",
    "gallery_identities": "individuals among which a test photo is sought",
    "gallery_images": "photos among which it is sought",
    "queries": "test photos that were sought",
    "unmatched_queries": "test photos with no right match to find",
    "pairs": "test pairs",
    "copies_left_out": "copies that would have flattered the figures",
    "top1": "the first class is right",
    "top5": "the right class is among the first five",
    "mean_recall": "found, on average over the classes",
    "cross_entropy": "the surprise at the right class; lower is better",
    "precision": "of those claimed, the right ones",
    "recall": "of those there, the ones found",
    "f": "precision and recall in one",
    "f1": "precision and recall in one",
}
_FORMS = {
    "(.+)_any_visit": "{}, counting the same visit",
    "(.+)_other_scenes": "{}, from another scene",
    "(.+)_same_side": "{}, if that side is known",
    "(.+)_other_side": "{}, if only other sides are known",
    "(.+)_without_rescoring": "{}, without the matcher",
    "(.+)_gain": "what the matcher adds",
    "(.+)_over_earlier": "the gain over the run's earlier model",
    "earlier_(.+)": "{}, for the run's earlier model",
    "untrained_(.+)": "{}, for the backbone as it came",
    "(auc)_listed_negatives": "the same, for the list's own different pairs",
    "(auc)_drawn_negatives": "the same, for random different pairs",
    "tar_at_far_(.+)": "same pairs accepted, at this share of different ones",
}


def label(key: str) -> str:
    return " ".join(LABELS.get(word, word) for word in key.split("_"))


def meaning(key: str) -> str:
    """Empty for a metric of a user's own task."""
    for form, text in _FORMS.items():
        if key not in MEANINGS and (match := re.fullmatch(form, key)):
            return text.format(meaning(match[1]))
    return MEANINGS.get(key, "")
