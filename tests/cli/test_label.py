import shutil

from affordant.datasets.scene_labels import SURE, read_labels
from affordant.io import sample


def test_only_the_tables_kinds_are_labelled_and_only_once(cli, fast, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call = "label", ".", "--model", "fast", "--kinds", "kinds.csv", "--out", "labels.xz"
    (tmp_path / "kinds.csv").write_text("name,actions\ncup,hold=handle")
    assert cli(*call)[0] == 2  # no photos

    shutil.copy(sample.TABLE, tmp_path)
    assert "1 photos (1 train)" in cli(*call)[2]
    (scene,) = (labels := read_labels(tmp_path / "labels.xz")).values()
    sure, result = {each.box: each for each in scene.objects if each.score >= SURE}, fast.ground(sample.TABLE)
    assert [part.name for part in sure[result.find("cup")[0].box].parts] == ["hold"]
    assert result.find("bowl")[0].box in {each.box for each in scene.objects} - sure.keys()
    assert cli(*call)[0] == 0 and read_labels(tmp_path / "labels.xz") == labels
