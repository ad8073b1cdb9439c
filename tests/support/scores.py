"""The check that a pair has one score, whoever is asked."""

import numpy as np

import pairsight
from support import engine


def assert_one_score(model, data, folder, images):
    """`model` is saved in `folder`. `images` has a folder for each of ten individuals or more."""
    table = engine.evaluated(model, data, model.settings.evaluation).scores
    first, loaded = table.iloc[0], pairsight.load(folder)
    query, other = (str(images / first[side]) for side in ("image_a", "image_b"))
    np.testing.assert_allclose(loaded.compare(query, other)["score"], first["score"], atol=1e-3)

    known = folder.parent / "known.csv"
    files = [file for file in sorted(images.glob("p*/*.png"))[:60] if str(file) != query]
    known.write_text("path,identity\n" + "".join(f"{f},{f.parent.name}\n" for f in files))
    matches = loaded.search(query, known, top=60)["results"][0]["matches"]
    answer = loaded.identify(query, known)
    assert answer["known_identities"] >= 10
    (result,) = answer["results"]
    assert result["score"] == result["candidates"][0]["score"]
    np.testing.assert_allclose(result["score"], matches[0]["score"], atol=1e-3)
    for found in (matches, result["candidates"]):
        pairs = loaded.compare_pairs([query] * len(found), [entry["image"] for entry in found])
        scores = ([entry["score"] for entry in side] for side in (found, pairs))
        np.testing.assert_allclose(*scores, atol=1e-3)
