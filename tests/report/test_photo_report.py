import csv
import re
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from toys import save

pytest.importorskip("matplotlib")

from affordant.datasets import Dataset, Example
from affordant.evaluation.owners import score_owner
from affordant.evaluation.photos import Evaluation, Offer, Pair
from affordant.evaluation.report.photos import write_report
from affordant.grounding.metrics import Scores
from affordant.io import sample
from affordant.io.annotations.shapes import Shapes


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Photos differ far more than models do. "good" is a little better on each, but for one action's only photo."""
    root, random = tmp_path_factory.mktemp("report"), np.random.default_rng(0)
    good, poor = Evaluation("good", None), Evaluation("poor", None)
    for number, action in enumerate(["hold"] * 12 + ["cut_with"] * 12 + ["stick"]):
        photo = save(Image.fromarray(random.integers(0, 255, (30, 60, 3), "u1")), root / f"{number}.png")
        example = Example(photo, action, "knife", "val", annotation=Shapes(boxes=((0.2, 0.2, 0.6, 0.6),)))
        kld, sim, nss = random.uniform((1, 0.2, 1), (5, 0.8, 6)).tolist()
        gain = -0.4 if action == "stick" else 0.1
        good.pairs.append(Pair(example, Scores(kld - gain, sim + gain / 4, nss + random.normal(0, 0.1), 1)))
        poor.pairs.append(Pair(example, Scores(kld, sim, nss, number > 1)))
        good.offers.append(Offer(action, True, True, example))
        poor.offers.append(Offer(action, True, number % 2 == 0, example))
    write_report(root / "r.html", Dataset(root, tuple(pair.example for pair in good.pairs)), [poor, good])
    with (root / "r.csv").open(encoding="utf-8-sig") as file:
        return (root / "r.html").read_text(), list(csv.DictReader(file))


def bold_in(page, label):
    """For each model, which cells of the first rows with this label are bold."""
    rows = re.findall(r"<tr>.*</tr>", page[page.rindex("<tr>", 0, page.index(f">{label} <small>")) :])[:2]
    return [["best" in cell for cell in re.findall(r"<td[^>]*>", row)[2:]] for row in rows]


def test_it_leads_with_what_the_paired_differences_show(report):
    page, rows = report
    assert (
        '"conclusion">On the validation split&#39;s 25 photos, good is better than poor on KLD and SIM; '
        "on NSS and hit they differ by no more than noise.<"
    ) in page
    poor, good = (each for each in rows if each["group"] == "all pairs")
    assert float(good["kld_high"]) > float(poor["kld_low"])  # by these alone it would be a tie
    assert bold_in(page, "all pairs") == [[False] * 4, [True, True, False, False]]


def test_an_action_with_one_photo_decides_nothing(report):
    page, rows = report
    poor, good = (float(each["kld_mean"]) for each in rows if each["group"] == "mean over actions")
    assert poor < good
    assert bold_in(page, "mean over the 2 actions with 6 or more pairs")[1][:2] == [True, True]
    assert (bold_in(page, "stick"), "mean over actions" in page) == ([[False] * 4] * 2, False)


def test_the_table_has_each_photo_presence_and_the_differences(report):
    page, rows = report
    photos = [each for each in rows if (each["kind"], each["model"]) == ("photo", "poor")]
    assert [(x["group"], x["action"], x["offered_mean"]) for x in photos[:2]] == [
        ("0.png", "hold", "1.0"),
        ("1.png", "hold", "0.0"),
    ]
    (difference,) = (each for each in rows if each["kind"] == "difference")
    assert (len(photos), difference["kld_mean"], difference["offered_mean"]) == (25, "-0.08", "0.48")
    assert "poor is better: stick / knife / 24.png" in page
    assert {Image.open(BytesIO(b64decode(each))).size for each in re.findall(r'base64,([^"]+)', page)} == {(200, 100)}


def test_the_object_of_a_marked_part_is_found_and_named(fast):
    result = fast.ground(sample.TABLE)
    banana, corner = result.find("banana")[0].mask.astype(np.float32), np.pad(np.ones((2, 2), "f4"), (0, 60))
    cases = ((banana, "bananas"), (banana, "mug"), (banana, "sprocket"), (corner, "banana"))
    scores = [score_owner(result, Example(sample.TABLE, "hold", name, "test"), truth) for truth, name in cases]
    assert scores == [(True, True), (True, False), (True, None), (False, False)]
