"""People decide which end of a red and blue stick is used. The teachers see only colours; words can't tell."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from toys import save

pytest.importorskip("torch")
pytest.importorskip("av")
import puppets

from affordant.datasets import read_dataset
from affordant.errors import DatasetError
from affordant.grounding.vocabulary import SURROUNDINGS, unit
from affordant.interaction.observer import Observer
from affordant.io.images import read_photo
from affordant.methods.base.grounding import GroundingData
from affordant.methods.pseudo_labels import contacts, labeller
from affordant.methods.pseudo_labels.settings import PseudoLabelSettings
from affordant.progress import silent
from affordant.runtime.preprocessing import PATCH, WHOLE_PHOTO_TOKENS
from affordant.training.features import FeatureCache

WHITE, SKIN, RED, BLUE = COLOURS = ((255, 255, 255), (255, 0, 255), (255, 0, 0), (0, 0, 255))


def colours(pixels, step):
    distances = np.linalg.norm(
        pixels[step // 2 :: step, step // 2 :: step].reshape(-1, 1, 3) - np.int16(COLOURS), axis=2
    )
    return np.eye(len(COLOURS))[distances.argmin(axis=1)]


class ColourEncoder:
    name = "colours"

    def __call__(self, pixels):
        return np.int8(np.pad(100 * colours(pixels, PATCH), ((WHOLE_PHOTO_TOKENS, 0), (0, 0))))


def words(texts):
    meanings = [(1, 1, 0, 0) if text in SURROUNDINGS else (0, 0, 1, 1) for text in texts]
    return unit(
        np.array([(0, 0, 0, 1) if "blue" in text else each for text, each in zip(texts, meanings, strict=True)])
    )


@pytest.fixture(scope="module")
def observer():
    made = Observer()
    made.find_hands = puppets.find_hands
    return made


@pytest.fixture(autouse=True)
def teachers(monkeypatch, observer):
    siglip = SimpleNamespace(words=words, patches=lambda pixels: colours(pixels, 16))
    monkeypatch.setattr(labeller.siglip, "Siglip", lambda: siglip)
    monkeypatch.setattr(labeller, "Encoder", lambda *_: ColourEncoder())
    monkeypatch.setattr(contacts, "Observer", lambda *_: observer)


def drawn(size, *boxes):
    picture = Image.new("RGB", size, WHITE)
    for colour, box in boxes:
        ImageDraw.Draw(picture).rectangle(box, colour)
    return picture


def data_of(root, action, person):
    """The stick alone is red on the left. The photo of the person is in a dataset of its own."""
    stick = drawn((224, 224), (RED, (28, 84, 111, 139)), (BLUE, (112, 84, 195, 139)))
    save(stick, root / "things" / "egocentric" / action / "stick" / "a.png")
    save(person, root / "people" / "trainset" / "exocentric" / action / "a.png")
    examples = [each for name in ("things", "people") for each in read_dataset(root / name).examples]
    return GroundingData(examples, [action], {}, root / "cache", root, silent)


def chosen_end(data, **settings):
    (example,) = labeller.make_pseudo_labels(data, PseudoLabelSettings(**{"part_table": "none"} | settings), 224)
    mask = example.annotation.render((224, 224))
    red, blue = mask[84:140, 28:112].mean(), mask[84:140, 112:196].mean()
    return RED if red > 2 * blue else BLUE if blue > 2 * red else None


def holding(near, far):
    return drawn((400, 300), (SKIN, (100, 120, 160, 180)), (near, (160, 140, 200, 160)), (far, (200, 140, 260, 160)))


@pytest.mark.parametrize(("near", "far"), [(RED, BLUE), (BLUE, RED)])
def test_the_end_that_enters_the_hand_is_held(tmp_path, near, far):
    assert chosen_end(data_of(tmp_path, "hold", holding(near, far))) == near


@pytest.mark.parametrize(("action", "end"), [("sit_on", RED), ("lean_on", BLUE)])
def test_a_body_sits_on_what_is_under_it_and_leans_on_what_is_beside_it(tmp_path, action, end):
    seated = drawn((224, 224), (SKIN, (56, 14, 167, 153)), (RED, (98, 154, 125, 181)), (BLUE, (14, 42, 41, 97)))
    assert chosen_end(data_of(tmp_path, action, seated)) == end


def test_a_verb_of_the_users_counts_once_it_is_said_to_be_by_hand(tmp_path):
    data = data_of(tmp_path, "wield_it", holding(RED, BLUE))
    assert chosen_end(data) is None
    assert chosen_end(data, by_hand=("Wield it",)) == RED


def test_a_named_part_outvotes_the_photos(tmp_path):
    (table := tmp_path / "parts.csv").write_text("object,part,actions\nstick,blue end,hold\nstick,other end,\n")
    assert chosen_end(data_of(tmp_path, "hold", holding(RED, BLUE)), part_table=str(table)) == BLUE


def test_photos_with_no_hand_are_reported(tmp_path, caplog):
    assert chosen_end(data_of(tmp_path, "hold", drawn((99, 80)))) is None
    assert "No hand or person was found in the exocentric photos of hold" in caplog.text


@pytest.mark.parametrize("seed", range(8))
def test_a_crop_and_its_nearness_show_the_same_hand_wherever_it_is(seed):
    random = np.random.default_rng(seed)
    size = random.integers(50, 500, 2)
    corner = random.integers(0, size - 30)
    picture = drawn(tuple(size), (SKIN, (*corner, *(corner + 30))))
    (crop,) = contacts.round_hands(read_photo(picture), puppets.find_hands(np.asarray(picture)))
    assert colours(crop.pixels, PATCH)[crop.nearness.argmax(), COLOURS.index(SKIN)]


def test_a_clip_gives_its_uncovered_place_and_a_bad_one_stops_no_other(tmp_path, caplog):
    hand, box = puppets.taking(puppets.BOX, (0, -60))
    (folder := tmp_path / "clips" / "Hold").mkdir(parents=True)
    (folder / "broken.mp4").write_bytes(b"no video")
    puppets.film(folder / "taking.mp4", puppets.frames([hand], [box]))
    data = GroundingData([], ["hold"], {}, tmp_path, tmp_path, silent)
    pictures = FeatureCache(tmp_path, "pixels", lambda pixels: pixels)
    (view,) = contacts.views_in_clips(data, folder.parent, pictures)["hold"]
    row, column = np.unravel_index(view.nearness.argmax(), view.nearness.shape)
    assert column > 0.6 * contacts.GRID  # the hand takes the thing's right edge
    assert not puppets.find_hands(np.load(view.tokens))[row * PATCH // 5, column * PATCH // 5].any()
    assert "broken.mp4" in caplog.text

    folder.rename(folder.with_name("misc"))
    with pytest.raises(DatasetError, match=r"broken\.mp4: is in no action's folder. The actions are: hold"):
        contacts.views_in_clips(data, folder.parent, pictures)
