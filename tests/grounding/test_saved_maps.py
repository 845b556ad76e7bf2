"""`evaluate --predictions`, and the published figures."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from toys import save

import affordant
from affordant.datasets import read_dataset
from affordant.errors import DatasetError, InputError
from affordant.evaluation.published import caveat
from affordant.grounding.metrics import centre_gaussian
from affordant.io.heatmaps import read_heatmap

RAMP = np.arange(12).reshape(3, 4)


def write_maps(dataset, folder, make, with_object=True):
    for each in read_dataset(dataset).annotated("test"):
        path = folder / each.action / (each.object * with_object) / f"{each.photo.stem}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, make(each))
    return folder


@pytest.mark.parametrize("protocol", ["published", "journal"])
def test_a_models_saved_heatmaps_score_as_the_model_does(toy_dataset, objectless, tmp_path, protocol):
    model = affordant.load(objectless)
    write_maps(toy_dataset, tmp_path, lambda each: model.ground(each.photo)[each.action].heatmap)
    saved, own = affordant.evaluate(toy_dataset, objectless, predictions=tmp_path, protocol=protocol).summaries
    assert (saved["model"], saved["protocol"], saved["overall"]["count"]) == (str(tmp_path), protocol, 8)
    for metric in ("kld", "sim", "nss", "hit"):
        assert saved["overall"][metric] == pytest.approx(own["overall"][metric], abs=1e-3)
    assert "published" not in saved


def test_a_pair_without_a_usable_heatmap_is_named_and_left_out_for_all(toy_dataset, tmp_path, cli):
    maps = write_maps(toy_dataset, tmp_path / "maps", lambda each: 30 * centre_gaussian() - 7, with_object=False)
    (maps / "sit_on").rename(maps / "Sit on")
    (maps / "hold/cup_testset_0.npy").rename(maps / "hold/stray.npy")
    np.save(maps / "hold/cup_testset_1.npy", np.zeros((96, 80)))
    save(Image.new("L", (4, 4)), maps / "hold/cup_testset_2.png")
    code, out, err = cli("evaluate", toy_dataset, "--predictions", maps, "--model", "centre-gaussian", "--json")
    saved, floor = map(json.loads, out.splitlines())
    assert (code, saved["overall"]["count"], len(floor["not_scored"]["no_prediction"])) == (1, 5, 3)
    assert saved["overall"]["kld"] == pytest.approx(floor["overall"]["kld"], abs=1e-4)
    for message in ("cup_testset_0.png: no such heatmap", "the upright photo is 96 x 80", "keep one", "stray.npy"):
        assert message in err
    with pytest.raises(DatasetError, match="holds no heatmap of these photos"):
        affordant.evaluate(toy_dataset, predictions=maps / "hold")


def test_namesakes_need_their_objects_folders(toy_dataset, tmp_path):
    split = shutil.copytree(toy_dataset / "Seen/testset", tmp_path / "data/testset")
    for view, suffix in (("egocentric", "jpg"), ("GT", "png")):
        (split / view / "hold/mug").mkdir()
        (split / view / f"hold/cup/cup_testset_1.{suffix}").rename(split / view / f"hold/mug/cup_testset_0.{suffix}")
    exact = affordant.evaluate(split.parent, predictions=split / "GT")
    assert (exact.errors, exact.summaries[0]["overall"]["sim"]["mean"]) == ([], pytest.approx(1))
    flat = write_maps(split.parent, tmp_path / "flat", lambda each: RAMP, with_object=False)
    (error,) = affordant.evaluate(split.parent, predictions=flat).errors
    assert "several photos have this name" in error


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a.npy", RAMP[None, None] - 5.0),
        ("a.npy", RAMP.astype(">f2")),
        ("a.png", RAMP.astype(np.uint8) * 20),
        ("a.png", RAMP.astype(np.uint16) * 5000),
        ("a.png", np.dstack([RAMP] * 3 + [0 * RAMP + 255]).astype(np.uint8)),
        ("a.tif", RAMP.astype(np.float32) - 20),
    ],
)
def test_a_heatmap_reads_the_same_however_it_was_saved(tmp_path, name, values):
    np.save(tmp_path / name, values) if name == "a.npy" else Image.fromarray(values).save(tmp_path / name)
    np.testing.assert_allclose(read_heatmap(tmp_path / name), RAMP / 11, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("a.npy", RAMP * np.nan, "NaN"),
        ("a.npy", np.zeros((2, 3, 4)), "rows x columns"),
        ("a.npy", np.array([[{}]]), "not a whole .npy file"),
        ("a.png", np.dstack([RAMP, RAMP, 11 - RAMP]).astype(np.uint8), "in colour"),
    ],
)
def test_what_is_no_heatmap_is_refused(tmp_path, name, values, cause):
    np.save(tmp_path / name, values) if name == "a.npy" else Image.fromarray(values).save(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_heatmap(tmp_path / name)


def test_the_published_figures_stand_beside_agd20k_under_any_name(toy_dataset, tmp_path):
    shutil.copytree(toy_dataset / "Seen", tmp_path / "Unseen", ignore=shutil.ignore_patterns("valset"))
    published = affordant.evaluate(tmp_path / "Unseen", "centre-gaussian").summaries[0]["published"]
    assert (published["setting"], published["scores"][1]["kld"]) == ("Unseen", 1.405)
    calls = (("Unseen", 540), ("Seen", 540), ("Unseen", 540, "journal"))
    assert ["don't compare" in caveat(*each) for each in calls] == [False, True, True]
