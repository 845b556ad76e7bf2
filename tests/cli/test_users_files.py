"""What a user or another program wrote is never replaced."""

import json
import shlex

import pytest
from PIL import Image
from toys import save

import affordant
from affordant.errors import ModelError, OutputError
from affordant.io.annotations.clicks import Click, write_clicks


@pytest.fixture
def teach(cli, tmp_path, coffee, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clicks(save(Image.fromarray(coffee), tmp_path / "examples/a.jpg"), (600, 400), [Click("stir", 360, 275)])
    return lambda *options: cli("teach", "examples", "--model", "fast", *options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.json", '{"model_type": "vit"}'),
        ("config.json", '{"format_version": 1, "kind": "Deployment"}'),
        ("config.json", "// settings"),
        ("network.onnx", "mine"),
    ],
)
def test_a_strangers_files_are_not_a_model_to_overwrite(teach, tmp_path, name, content):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / name).write_text(content)
    for options in ((), ("--overwrite",)):
        code, _, err = teach("--out", "app", *options)
        assert (code, "not written by affordant" in err, "--overwrite" in err) == (1, True, False)
    assert {path.name: path.read_text() for path in (tmp_path / "app").iterdir()} == {name: content}
    with pytest.raises(ModelError, match=": not a"):
        affordant.load("app")


def test_a_model_stays_whole_if_its_replacement_cant_be_written(teach, monkeypatch):
    teach("--out", "model")
    taught = affordant.load("fast").teach("examples")

    def full_disk(path, content):
        if len(content) > 10**5:
            raise OSError(28, "No space left on device")
        return real(path, content)

    real = (path_type := type(taught.predictor.bundle.origin)).write_bytes
    monkeypatch.setattr(path_type, "write_bytes", full_disk)
    with pytest.raises(OutputError, match="No space"):
        taught.save("model", overwrite=True)
    assert "stir" in affordant.load("model").actions


@pytest.mark.parametrize("out", ["./fast", "Accurate", "my model", "./-m"])
def test_the_advice_loads_the_new_model(teach, cli, out):
    advice = shlex.split(teach("--out", out)[2].rpartition("Try it: ")[2])
    assert "stir" in affordant.load(affordant.load(advice[-1]).name).actions
    assert json.loads(cli("ground", "examples/a.jpg", *advice[-2:], "--action", "stir", "--json")[1])["present"]


def test_a_report_replaces_only_an_earlier_report(cli, toy_dataset, tmp_path):
    pytest.importorskip("matplotlib")
    page, table = tmp_path / "scores.html", tmp_path / "scores.csv"
    call = ("evaluate", toy_dataset, "--model", "centre-gaussian", "--report", page)
    for path, content in ((page, "<!doctype html>\n<title>Mine</title>"), (table, "model,price\r\nfast,3\r\n")):
        path.write_text(content, newline="")
        assert (cli(*call)[0], path.read_bytes().decode()) == (2, content)
        path.unlink()
    assert [cli(*call)[0] for _ in range(2)] == [0, 0]
    table.write_bytes(edited := table.read_bytes() + b"theirs,overall,all pairs,8\r\n")
    assert (cli(*call)[0], table.read_bytes()) == (2, edited)
