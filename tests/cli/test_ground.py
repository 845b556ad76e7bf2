import json
import shutil

import numpy as np
import pytest
from PIL import Image
from toys import save

from affordant.files import file_safe


@pytest.fixture
def photo(tmp_path, coffee):
    return save(Image.fromarray(coffee), tmp_path / "a" / "cup.png")


def test_json_has_one_line_for_each_photo_and_action(cli, photo, fast):
    code, out, err = cli("ground", photo, "--model", "fast", "--json", "--action", "Hold", "--action", "sit on")
    records = [json.loads(line) for line in out.splitlines()]
    assert (code, err) == (0, "")
    assert records == fast.ground(photo, ["hold", "sit_on"]).records()
    assert list(records[0]) == ["image", "action", "present", "score", "point", "regions"]


def test_the_default_is_a_table(cli, photo):
    code, out, _ = cli("ground", photo)
    assert (code, out.splitlines()[1].split()[:3]) == (0, ["id", "object", "action"])
    assert ("cup" in out, "hold" in out, "sit_on" in out) == (True, True, False)


@pytest.mark.parametrize("box", [["150,0,450,330"], ["150", "0", "450", "330"], ["150, 0, 450, 330"]])
def test_a_box_is_four_numbers(cli, photo, fast, box):
    _, out, _ = cli("ground", "--model", "fast", "--box", *box, photo, "--json", "--action", "hold")
    assert [json.loads(out)] == fast.ground(photo, "hold", box=(150, 0, 450, 330)).records()


def test_photos_of_one_name_keep_their_own_outputs_and_outputs_are_not_inputs(cli, photo, tmp_path, fast):
    twin = save(Image.open(photo).transpose(Image.Transpose.FLIP_LEFT_RIGHT), tmp_path / "b" / "cup.png")
    call = ("--model", "fast", "--action", "hold", "--action", "sit_on", "--out", tmp_path)
    for inputs in ([photo], [twin], [tmp_path], [photo, *tmp_path.glob("*")]):
        assert cli("ground", *inputs, *call)[0] == 0
    assert len(list(tmp_path.glob("*.overlay.jpg"))) == 2
    heatmaps = [np.asarray(Image.open(path)) for path in tmp_path.glob("*.heatmap-*")]
    peaks = {np.unravel_index(heatmap.argmax(), heatmap.shape)[::-1] for heatmap in heatmaps}
    assert len(heatmaps) == 2
    assert peaks == {fast.ground(path)["hold"].point for path in (photo, twin)}


def test_bad_files_are_named_and_the_rest_is_done(cli, photo, fast):
    (photo.parent / "bad\x1b[2J.jpg").write_text("<html>")
    code, out, err = cli("ground", photo.parent, "missing.jpg", "--model", "fast", "--json")
    assert (code, len(out.splitlines())) == (1, len(fast.actions))
    assert r"bad\x1b[2J.jpg: not an image" in err
    assert "missing.jpg: No such file" in err


def test_the_real_awkward_folder(cli, shared):
    code, out, err = cli("ground", shared / "awkward", "--model", "fast", "--json", "--action", "hold")
    assert (code, len(out.splitlines()), len(err.splitlines())) == (1, 15, 4)
    for cause in ("megapixels.png: too large", "short.jpg: the image is damaged", "empty.png: the file is empty"):
        assert cause in err


@pytest.mark.parametrize(
    "options", [["--action", "hodl"], ["--model", "none"], ["--box", "1,2"], ["--colour"], ["--threads", "0"]]
)
def test_a_wrong_call_exits_with_2(cli, photo, options):
    code, out, err = cli("ground", photo, *options)
    assert (code, out) == (2, "")
    assert err


def test_the_demo_never_overwrites(cli, tmp_path):
    assert [cli("demo", "--model", "fast", "--files", "--out", tmp_path)[0] for _ in "ab"] == [0, 0]
    (tmp_path / "table-pose.txt").write_text("mine")
    assert (cli("demo", "--files", "--out", tmp_path)[0], (tmp_path / "table-pose.txt").read_text()) == (1, "mine")
    assert [Image.open(path).size for path in tmp_path.glob("affordant*")] == [(640, 480)] * 2


def test_labels_stay_apart_and_harmless_in_file_names():
    names = [file_safe(label) for label in ("a/b", "a%2Fb", "..", "握る", "x" * 300, "x" * 301)]
    assert len(set(names)) == 6
    assert all("/" not in name and "." not in name and len(name.encode()) <= 100 for name in names)


def test_evaluate_counts_what_it_cannot_score(cli, toy_dataset, tmp_path):
    root = shutil.copytree(toy_dataset, tmp_path / "data")
    photos, masks = (sorted(root.glob(f"Seen/testset/{kind}/hold/cup/*")) for kind in ("egocentric", "GT"))
    photos[0].write_bytes(b"broken")
    Image.new("L", (96, 80)).save(masks[1])
    code, out, err = cli("evaluate", root, "--model", "fast", "--json")
    summary = json.loads(out)
    assert code == 1
    assert photos[0].name in err
    assert [len(pairs) for pairs in summary["not_scored"].values()] == [1, 1, 0]
    assert {name: scores["count"] for name, scores in summary["by_action"].items()} == {"hold": 2, "sit_on": 4}
    kld = [scores["kld"]["mean"] for scores in summary["by_action"].values()]
    assert summary["mean_over_actions"]["kld"]["mean"] == pytest.approx(np.mean(kld))
    assert summary["overall"]["kld"]["mean"] == pytest.approx(np.average(kld, weights=[2, 4]))
    assert "mean over actions" in cli("evaluate", root, "--model", "centre-gaussian")[1]
