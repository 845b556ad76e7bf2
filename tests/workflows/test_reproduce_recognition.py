"""The recognition paper's documented commands, on a few simulated clips."""

import json
import shutil

import pytest

pytest.importorskip("torch")

from affordant.recognition.datasets import LabelledClip
from affordant.workflows.reproduction.recognition_runs import Scores

TINY = [f"--set={each}" for each in ("epochs=1", "width=4", "hidden=8", "size=32", "frames=7")]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def two_subjects(prepared_clips, tmp_path_factory):
    others = shutil.ignore_patterns("subject002", "subject004", "subject008")
    return shutil.copytree(prepared_clips, tmp_path_factory.mktemp("clips") / "two", ignore=others)


@pytest.fixture
def reproduce(cli, out, networks):
    def run(tables, dataset, *options):
        code, lines, err = cli(
            "reproduce", "recognition", *tables.split(), "--dataset", dataset, "--out", out, *options, "--json"
        )
        return [json.loads(line) for line in lines.splitlines()] if code == 0 else err

    return run


def test_the_papers_tables_train_each_network_once(reproduce, two_subjects, networks):
    tables = reproduce("streams gtm gst classical", two_subjects, *TINY)
    assert [len(table["rows"]) for table in tables] == [3, 12, 6, 4]
    trained = [type(network).__name__ for network in networks]
    assert (len(trained), trained.count("LateSynchronous"), trained.count("AppearanceCNN")) == (23, 1, 1)
    assert reproduce("gst", two_subjects, *TINY) == [tables[2]]
    assert len(networks) == 23


def test_our_default_and_its_controls(reproduce, two_subjects):
    default, subjects = reproduce("default subjects", two_subjects, "--set=epochs=1", "--set=variants=1")
    assert [row[1] for row in default["rows"]] == ["object", "affordance", "object", "object", "object"]
    assert [row[:2] for row in subjects["rows"]] == [
        ["subject000", "4"],
        ["subject001", "4"],
        ["mean", ""],
        ["worst", ""],
    ]
    assert subjects["rows"][1][2] == default["rows"][0][2].split()[0]  # the same split


def test_prepared_sor3d_gives_the_rows_that_it_can(reproduce, prepared_sor3d):
    (table,) = reproduce("streams", prepared_sor3d, "--preset=paper", *TINY)
    assert [row[0] for row in table["rows"]] == ["Appearance CNN", "Affordance CNN"]
    assert "CNN-LSTM" in table["notes"][0]


@pytest.mark.parametrize(
    ("tables", "root", "cause"),
    [
        ("streams gst", "", "only the appearance and flow pictures"),
        ("streams", "appearance", "both of its roots"),
        ("streams subjects", "", "each clip's subject"),
        ("streams --set=colur=false", "", "unknown setting"),
    ],
)
def test_what_could_not_finish_is_refused_before_any_training(reproduce, prepared_sor3d, networks, tables, root, cause):
    assert cause in reproduce(tables, prepared_sor3d / root, *TINY)
    assert networks == []


def test_the_oracle_rules_out_objects_that_lack_the_affordance():
    def clip(name, thing, affordance):
        return LabelledClip(name, None, "", {"object": thing, "affordance": affordance}, "", None)

    seen = [clip("", *pair) for pair in (("knife", "cut"), ("knife", "lift"), ("pen", "write"), ("pen", "lift"))]
    test = [clip("a", "pen", "write"), clip("b", "pen", "lift"), clip("unlabelled", "knife", "cut")]
    scores = Scores(
        labels={"object": ("knife", "pen"), "affordance": ("cut", "lift", "write")},
        logits={name: {"object": [1.0, 0.0]} for name in "ab"},
    )
    assert scores.right(test, "object").tolist() == [False, False, False]
    assert scores.told_the_affordance(seen, test).right(test, "object").tolist() == [True, False, False]
