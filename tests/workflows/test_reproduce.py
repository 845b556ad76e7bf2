"""The commands of the grounding paper's pages, on a mock of AGD20K with tiny backbones."""

import json
import re
import shlex
import shutil
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tiny_backbones import use_tiny_backbones
from toys import draw_toy, save, write_toy_dataset

pytest.importorskip("torch")

from exports import keep_networks, mismatch

import affordant
from affordant.errors import InputError, UsageError
from affordant.workflows.reproduction.grounding import COMPARED

DOCS = Path(__file__).parents[2] / "docs"
SMALL = {"size": 32, "epochs": 1, "hidden": 8, "batch_size": 4}
SETS = [word for name, value in SMALL.items() for word in ("--set", f"{name}={value}")]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, quick_collections, quick_exports):
    """Like AGD20K, it has no validation split and no training masks. Seen and Unseen share their runs here."""
    use_tiny_backbones(monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    seen, random = write_toy_dataset(Path("AGD20K"), train=2) / "Seen", np.random.default_rng(1)
    shutil.rmtree(seen / "valset")
    shutil.copytree(seen / "trainset/egocentric/hold/cup", "gaze/images/train")
    shutil.copytree(seen / "trainset/GT/hold/cup", "gaze/maps/train")
    shutil.rmtree(seen / "trainset/GT")
    shutil.rmtree(shutil.copytree(seen, Path("AGD20K/Unseen")) / "testset/egocentric/sit_on")
    shutil.rmtree("AGD20K/Unseen/testset/GT/sit_on")
    for image, name in zip(
        draw_toy("hold", random), ("egocentric/hold/cup/new.jpg", "GT/hold/cup/new.png"), strict=True
    ):
        save(image, seen / "testsetv2" / name)
    yield
    sys.modules.pop("my_method", None)


def blocks(page, kind):
    return re.findall(rf"```{kind}\n((?s:.*?))```", (DOCS / page).read_text())


def run_page(page, cli, *options):
    """Each command's stdout. Those that train are made small."""
    outputs = []
    for line in "".join(blocks(page, "sh")).splitlines():
        _, *words = shlex.split(line, comments=True)
        added = {"train": [*SETS, *options], "reproduce": [*SETS, *options, "--seeds", "2", "--json"]}
        code, out, err = cli(*words, *added.get(words[0], ()))
        assert code == 0, (line, err)
        outputs.append([json.loads(each) for each in out.splitlines()] if words[0] == "reproduce" else out)
    return outputs


def reproduce(*tables, **options):
    overrides = SMALL | options.pop("overrides", {})
    return affordant.reproduce("grounding", tables, dataset="AGD20K", preset="paper", overrides=overrides, **options)


def test_the_papers_page_runs(cli, monkeypatch):
    networks = keep_networks(monkeypatch)
    checked, comparison, others, _, scores = run_page("grounding-paper.md", cli)
    assert len(checked) > 30 and not any(each["finished"] for each in checked)
    assert [table["title"] for table in comparison] == [
        "Seen, original test set, 8 pairs",
        "Seen, new test set, 1 pairs",
        "Seen, combined test set, 9 pairs",
        "Unseen, 4 pairs",
    ]
    original, new, combined, unseen = ({row[0]: row[1:] for row in table["rows"]} for table in comparison)
    assert len(combined) == 11
    for method, row in combined.items():
        assert float(row[0]) == pytest.approx((8 * float(original[method][0]) + float(new[method][0])) / 9, abs=2e-3)
    assert (original["locate"][-1], unseen["cross-view-ag-plus"][-1]) == (
        "1.226 / 0.401 / 1.177",
        "1.765 / 0.279 / 0.882",
    )
    assert "These are on 8, so the two don't compare" in comparison[0]["notes"][-1]
    assert [len(table["rows"]) for table in others] == [6, 6, 10, 10, 10, 8]
    assert all(" ± " in cell for row in others[0]["rows"] for cell in row[1:])
    assert len({row[1] for row in others[0]["rows"]}) > 2
    written = [Path(name) for table in (*comparison, *others) for name in table["files"]]
    assert len(written) == 6 and all(path.stat().st_size for path in written)
    assert "Published on AGD20K, Seen" in scores and "1.489" in scores
    photo = "AGD20K/Seen/testsetv2/egocentric/hold/cup/new.jpg"
    differences = {}
    for method, network in zip(COMPARED[1:], networks[1:], strict=False):  # so tiny an EgoGaze has a flat map
        (folder,) = (each.parent for each in Path("runs").glob(f"*/{method}-{'?' * 12}/config.json"))
        differences[method] = mismatch(affordant.load(folder), network, photo)
    assert differences == pytest.approx(dict.fromkeys(COMPARED[1:], 0), abs=1e-3)


def test_the_page_on_your_own_method_runs(cli):
    Path("my_method.py").write_text(blocks("your-method.md", "python")[0])
    shutil.copytree("AGD20K/Seen/testset/GT", "my-maps")
    shutil.rmtree("AGD20K/Unseen")
    scores, _, tables = run_page("your-method.md", cli, "--preset", "paper")
    assert re.search(r"overall +8 +-?0\.000", scores)
    assert [row[0] for row in tables[2]["rows"]] == ["centre-gaussian", "my_method:SharedCam", "locate"]

    def finished():
        return [
            is_done
            for _, is_done in reproduce("comparison", methods=["my_method:SharedCam", "locate"], check=True).runs
        ]

    assert finished() == [True, True]
    Path("my_method.py").write_text(Path("my_method.py").read_text().replace("1.0", "2.0"))
    assert finished() == [False, True]
    Path("my_method.py").unlink()
    del sys.modules["my_method"]
    model = affordant.load("mine")
    assert model.config.provenance["settings"]["exocentric_weight"] == 0.5
    assert model.ground(np.zeros((40, 50, 3), np.uint8))["hold"].heatmap.shape == (40, 50)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overrides": {"backbone": "resnet50"}}, r"(?s)ts-cam, Seen: TS-CAM reads.*locate, Seen: LOCATE reads"),
        ({"overrides": {"epoch": 1}}, "unknown setting 'epoch'"),
        ({"methods": ["eil", "egogaze"]}, "egogaze, Seen: no action has maps"),
        ({"methods": ["eil", "nonsense"]}, "unknown method 'nonsense'"),
        ({"methods": ["json:JSONDecoder"]}, "needs `presets`"),
        ({"methods": ["absent:Method"]}, "absent can't be imported"),
        ({"methods": ["affordant.methods.sensorimotor:Sensorimotor"]}, "not a subclass of"),
        ({"methods": ["eil", "my_method.py:SharedCam"]}, r"must give maps of \(1, 2\) x rows x columns"),
    ],
)
def test_what_would_fail_later_is_refused_before_any_training(options, message):
    Path("my_method.py").write_text(blocks("your-method.md", "python")[0].replace("return maps,", "return maps[:, 0],"))
    with pytest.raises(UsageError, match=message):
        reproduce("comparison", **options)
    assert not Path("runs").exists()


def test_a_broken_table_goes_on_and_changed_data_is_trained_on_afresh():
    epochs = count(1)

    def stop_at_the_third_run(items, title, total):
        if title.startswith("Epoch") and next(epochs) == 3:
            raise KeyboardInterrupt
        return items

    shutil.rmtree("AGD20K/Unseen")
    with pytest.raises(KeyboardInterrupt):
        reproduce("ablation", seeds=1, track=stop_at_the_third_run)
    resumed = reproduce("ablation", seeds=1, overrides={"workers": 0})
    assert [is_done for _, is_done in resumed.runs] == [True] * 2 + [False] * 4
    assert resumed.tables == reproduce("ablation", seeds=1, out="unbroken").tables
    scores = min(Path("runs").glob("*/*/scores.json"))
    for content, cause in (("{", "damaged"), ('{"format_version": 2}', "newer release")):
        scores.write_text(content)
        with pytest.raises(InputError, match=cause):
            reproduce("ablation", seeds=1)

    Image.new("RGB", (96, 80)).save(min(Path("AGD20K").glob("Seen/trainset/exocentric/*/*/*")))
    assert not any(is_done for _, is_done in reproduce("ablation", seeds=1, check=True).runs)


def test_without_gaze_maps_the_saliency_methods_are_left_out():
    outcome = affordant.reproduce(
        "grounding", "comparison", dataset="AGD20K", preset="authors", overrides=SMALL, check=True
    )
    names = [name.partition(",")[0] for name, _ in outcome.runs]
    assert names == ["eil", "spa", "ts-cam", "bas", "hotspots", "cross-view-ag", "cross-view-ag-plus", "locate"]
