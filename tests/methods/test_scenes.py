import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

torch = pytest.importorskip("torch")

from devices import as_on_a_gpu

import affordant
from affordant.datasets.kinds import read_kinds
from affordant.datasets.scenes import gather_scenes
from affordant.errors import TrainingError, UsageError
from affordant.methods.scenes.heads import crop
from affordant.methods.scenes.inheritance import start_from
from affordant.methods.scenes.losses import Truth
from affordant.methods.scenes.network import SceneNetwork, Settings
from affordant.progress import silent
from affordant.runtime.folder import ENCODER_FILE, HEADS_FILE, locate
from affordant.runtime.preprocessing import TOKEN_STEP
from affordant.structures.arrays import resize_map
from affordant.training.clutter import Clutter
from affordant.training.features import FeatureCache
from affordant.training.pretrained import standardise
from affordant.training.rasters import FIRST_OBJECT, Raster
from affordant.training.targets import FULL
from affordant.training.views import make_views

pytestmark = pytest.mark.usefixtures("quick_collections", "quick_exports")
RED, BLUE = (220, 30, 30), (30, 30, 220)
SMALL = {"looks": (48,), "taps": (1, 2), "width": 32, "decoder_width": 32, "fine_width": 8, "grid": 4}
SMALL |= {"survey_side": 7, "survey_epochs": 20}


@pytest.fixture(scope="module")
def mallets(tmp_path_factory):
    """Photos of a thing with a red handle and a blue head, and a table of kinds that knows only that."""
    root = tmp_path_factory.mktemp("mallets")
    (root / "kinds.csv").write_text("name,also,actions\nmallet,club,hold=handle; hit=head")
    for number, split in enumerate(("train", "train", "val")):
        x, photo = 20 + 15 * number, Image.new("RGB", (160, 120), "white")
        boxes = {"mallet": (x, 40, x + 90, 70), "handle": (x, 40, x + 60, 70), "head": (x + 60, 40, x + 90, 70)}
        for part, colour in (("handle", RED), ("head", BLUE)):
            ImageDraw.Draw(photo).rectangle(np.subtract(boxes[part], (0, 0, 1, 1)).tolist(), colour)
        shapes = [
            {"label": name, "shape_type": "polygon", "points": [[a, b], [c - 1, b], [c - 1, d - 1], [a, d - 1]]}
            for name, (a, b, c, d) in boxes.items()
        ]
        (folder := root / "photos" / split).mkdir(parents=True, exist_ok=True)
        photo.save(folder / f"{number}.png")
        (folder / f"{number}.json").write_text(json.dumps({"imagePath": f"{number}.png", "shapes": shapes}))
    return root


def test_labels_stay_on_their_pixels_through_every_crop_turn_and_paste(mallets, tmp_path):
    kinds = read_kinds(mallets / "kinds.csv")
    rasters = [Raster.write(each, kinds, tmp_path) for each in gather_scenes([mallets / "photos"], {}, kinds)]
    clutter, checked = Clutter(rasters, [1, 1, 1], {0}, (200, 160), 40), 0
    for index in range(len(clutter)):
        sample = clutter.draw(index, np.random.default_rng(index))
        truth = Truth.of({name: torch.tensor(values)[None] for name, values in sample.items()}, torch.tensor(0.1))
        for number in truth.is_seen[0].nonzero()[:, 0].tolist():
            own = sample["codes"] & 255 == FIRST_OBJECT + number
            rows, columns = np.nonzero(own)
            left, top, right, bottom = truth.boxes[0, number].numpy() * (200, 160, 200, 160)
            assert left - 3 <= columns.min() <= columns.max() <= right + 3
            assert top - 3 <= rows.min() <= rows.max() <= bottom + 3
            for action, channel in (("hold", 0), ("hit", 2)):
                place = own & (sample["codes"] & 256 << int(sample["places"][number, kinds.actions.index(action)]) > 0)
                if place.sum() > 100:
                    assert np.median(sample["image"][place][:, :3], axis=0).argmax() == channel
                    checked += 1
    assert checked > 80


@given(st.integers(0, 999), st.integers(2, 30))
def test_a_crop_of_everything_is_pillows_resize(seed, side):
    values = np.random.default_rng(seed).random((13, 17), dtype=np.float32)
    cropped = crop(torch.tensor(values)[None, :, :, None], torch.tensor([[[0.0, 0, 1, 1]]]), side)
    np.testing.assert_allclose(cropped[0, 0, :, :, 0], resize_map(values, (side, side)), atol=1e-5)


def test_a_trained_model_computes_what_pytorch_does_at_another_size(mallets, tmp_path):
    kinds, out = mallets / "kinds.csv", tmp_path / "model"
    affordant.label(mallets / "photos", tmp_path / "labels.xz", model=None, kinds=kinds)
    overrides = SMALL | {"epochs": 1, "pictures_per_epoch": 24, "batch_size": 4, "rank": 4, "learning_rate": 0.01}
    affordant.train(mallets / "photos", out, model_labels=tmp_path / "labels.xz", kinds=kinds, overrides=overrides)
    model = affordant.load(out, precision="float32").predictor
    assert (model.actions, model.config.objects.names) == (("hit", "hold"), {"mallet": ("club",)})

    network = SceneNetwork(Settings(**SMALL, rank=4), read_kinds(kinds)).eval()
    start_from(out, network)
    assert all(values.any() for name, values in network.encoder.learnt().items() if name.endswith(".up"))
    embedding = model.embed(model.read(mallets / "photos" / "val" / "2.png"), (0, 0, 70, 120))
    image, boxes = torch.tensor(embedding.pixels)[None].float(), np.array([[0.1, 0.2, 0.9, 0.6]], np.float32)
    with torch.no_grad():
        tokens = torch.cat(network.encoder(standardise(image)), dim=2)
        detected = network.detector(image, tokens[:, 5:].unflatten(1, (image.shape[1] // 14, -1)), tokens[:, 0])
        judged = network.decoder(detected.hidden, torch.tensor(boxes)[None])
        masks = network.decoder.maps(image, detected.fine, judged.tokens, judged.windows)[:, 0].sigmoid()
    _, logits, candidates = model.decode(embedding, boxes)
    assert np.abs(embedding.tokens * TOKEN_STEP - tokens[0].numpy()).mean() < TOKEN_STEP / 3
    np.testing.assert_allclose(logits, judged.offers[0], atol=0.05)
    np.testing.assert_allclose(candidates.boxes, judged.boxes[0], atol=0.01)
    np.testing.assert_allclose(candidates.masks, masks, atol=0.05)

    whole = model.embed(model.read(mallets / "photos" / "val" / "2.png"))
    for survey, (left, right) in zip(whole.detected["survey"][0].T, ((110, 140), (50, 110)), strict=True):
        x, y = (np.array(np.unravel_index(survey.argmax(), survey.shape)) + 0.5) / survey.shape * (160, 120)
        assert left <= x <= right
        assert 35 <= y <= 75


def test_with_no_pictures_only_the_survey_is_trained(mallets, tmp_path, monkeypatch):
    monkeypatch.setattr("affordant.methods.scenes.network.head_graphs", lambda *_: {})  # the slow part
    monkeypatch.setattr("affordant.workflows.training.scenes.Predictor", lambda _: affordant.load("fast").predictor)
    overrides = {"pictures_per_epoch": 0, "survey_side": 5, "survey_epochs": 1}
    with pytest.raises(UsageError, match="start=accurate"):
        affordant.train(mallets / "photos", tmp_path, "scenes", overrides=overrides)
    with pytest.raises(TrainingError, match=r"has no heads\.safetensors"):
        affordant.train(mallets / "photos", tmp_path, "scenes", overrides=overrides | {"start": "fast"})
    affordant.train(mallets / "photos", tmp_path, "scenes", overrides=overrides | {"start": "accurate"})
    for name in (ENCODER_FILE, HEADS_FILE):
        assert (tmp_path / name).read_bytes() == (locate("accurate") / name).read_bytes()


def test_the_loss_runs_on_any_device(mallets, tmp_path):
    kinds = read_kinds(mallets / "kinds.csv")
    network = SceneNetwork(Settings(**SMALL, rank=2), kinds)
    samples = network.samples(gather_scenes([mallets / "photos"], {}, kinds)[:1], tmp_path, silent)
    batch = torch.utils.data.default_collate([samples.draw(0, np.random.default_rng(seed)) for seed in range(2)])
    with as_on_a_gpu(network):
        assert network.loss(batch).isfinite()


def test_a_views_places_stay_on_their_pixels(mallets, tmp_path):
    kinds = read_kinds(mallets / "kinds.csv")
    scene = gather_scenes([mallets / "photos"], {}, kinds)[0]
    views = make_views(scene, 12, 10, kinds, FeatureCache(tmp_path, "pixels", lambda pixels: pixels), seed=0)
    assert len(views) == 12
    for view in views:
        cells = np.load(view.tokens)[3::7, 3::7]
        for action, place in zip(view.actions, view.places, strict=True):
            assert np.median(cells[place == FULL], axis=0).argmax() == {"hold": 0, "hit": 2}[kinds.actions[action]]
