"""Teaching a model that knows objects: each object's own answer, small parts, missed things, and names."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file
from toys import save

import affordant
from affordant import Marked
from affordant.errors import InputError, ModelError, UsageError, has_modules
from affordant.grounding.export.file import export
from affordant.grounding.few_shot.loans import loans_of
from affordant.grounding.few_shot.targets import WHOLE, regrid
from affordant.grounding.few_shot.teach import Teacher
from affordant.io import sample
from affordant.runtime.backends import BACKENDS, open_backend
from affordant.runtime.compute import Compute
from affordant.runtime.folder import NETWORK_FILE
from affordant.runtime.graphs import Graph, chain, from_bytes, op

TABLE = sample.table()
MIRRORED = np.ascontiguousarray(TABLE[:, ::-1])
MUG_HANDLE, CAP = (466, 224), (573, 44)  # the bottle's
DRILL, CAN = (79, 62, 220, 180), (35, 183, 127, 290)


def mirrored(point):
    return 639 - point[0], point[1]


def takes(box):
    """The table from nearer and farther, each with the box."""
    for left, top, right, bottom in ((0, 0, 640, 480), (20, 30, 520, 400), (0, 10, 420, 330)):
        yield TABLE[top:bottom, left:right], np.subtract(box, (left, top) * 2)


def without(*boxes):
    """The table with the wood from its top in place of these."""
    photo = TABLE.copy()
    for left, top, right, bottom in boxes:
        photo[top:bottom, left:right] = np.resize(TABLE[:24, left:right], (bottom - top, right - left, 3))
    return photo


def blind(model):
    """The same model, but it takes nothing for an object."""
    graph = Graph("blind")
    scores = graph.input("scores", np.float32, (None,))
    graph.output("new_scores", scores / 10, (None,))
    graph.output("new_kept", op("Less", scores, 0.0), (None,))
    network = chain({"seeing": from_bytes(model.predictor.bundle.file(NETWORK_FILE), ""), "blind": graph.model()})
    return affordant.GroundingModel(model.predictor.derived(model.config, {NETWORK_FILE: network.SerializeToString()}))


@pytest.fixture(scope="module")
def uncapping(fast):
    return fast.teach([Marked(TABLE, "uncap", points=[CAP])])


@pytest.fixture(scope="module")
def named(fast):
    return fast.teach(Marked(photo, name="My Driver", boxes=[box]) for photo, box in takes(DRILL))


def test_one_click_in_a_wide_scene_teaches_a_small_part_of_that_object_alone(shipped):
    result = shipped.teach([Marked(TABLE, "hang", points=[MUG_HANDLE])]).ground(MIRRORED)
    (mug,) = result.find("mug")
    assert [each for each in result.objects if each["hang"].present] == [mug]
    assert result["hang"].point == pytest.approx(mirrored(MUG_HANDLE), abs=22)
    assert {region.object for region in result["hang"].regions} == {mug.id}


def test_a_second_click_on_an_object_encodes_nothing_and_previews_what_is_then_taught(fast, monkeypatch):
    teacher, photo = Teacher(fast.predictor), fast.predictor.read(TABLE)
    encoded, clicks = teacher.encode(photo), [MUG_HANDLE, np.add(MUG_HANDLE, (0, 4))]
    first, both = (Marked(TABLE, "hang", points=each) for each in (clicks[:1], clicks))
    teacher.example(photo, encoded, "hang", first.annotations(photo))
    with monkeypatch.context() as patch:
        patch.delattr(type(fast.predictor), "embed")
        example = teacher.example(photo, encoded, "hang", both.annotations(photo))
    ((_, score),) = teacher.stages.preview("hang", teacher.support("hang", [example]), [encoded])
    assert score == pytest.approx(fast.teach([both]).ground(TABLE)["hang"].score, abs=1e-4)


def lent(model, point):
    teacher = Teacher(model.predictor)
    support = teacher.support("new", teacher.look([Marked(TABLE, "new", points=[point])])[0])
    return [action for action, weight in zip(model.actions, loans_of(support), strict=True) if weight > 0.1]


def test_only_a_part_that_the_base_knows_borrows_its_map(fast):
    (mug,), (knife,) = map(fast.ground(TABLE).find, ("mug", "knife"))
    assert lent(fast, mug["hold"].point) == ["hold"]
    assert "cut_with" in (blade := lent(fast, knife["cut_with"].point))
    assert "hold" not in blade
    assert lent(fast, (mug.box[0] + 25, mug.box[3] - 12)) == []  # low on its side


def test_one_stray_mark_among_several_borrows_nothing(fast):
    teacher = Teacher(fast.predictor)
    support = teacher.support("new", teacher.look([Marked(TABLE, "new", points=[MUG_HANDLE])])[0])
    (handle,) = support.summaries
    other = handle._replace(kinship=0 * handle.kinship)
    assert not loans_of(replace(support, summaries=(other, handle, other))).any()
    assert loans_of(replace(support, summaries=(handle, handle, other))).any()


def test_the_preview_borrows_what_a_stored_model_does(fast, tmp_path):
    teacher, example = Teacher(fast.predictor), Marked(TABLE, "hang", points=[MUG_HANDLE])
    support = teacher.support("hang", teacher.look([example])[0])
    fast.teach([example]).save(tmp_path / "first")
    taught = affordant.load(tmp_path / "first").teach([Marked(TABLE, "uncap", points=[CAP])]).predictor
    (previewed,) = teacher.stages.decode("hang", support, [teacher.encode(photo := taught.read(MIRRORED))])
    maps = taught.decode(taught.embed(photo)).maps[:, taught.actions.index("hang")]
    assert previewed["maps"][:, 0] == pytest.approx(maps, abs=0.05)
    assert maps.max(axis=(1, 2)).min() < 0.2  # where the base sees no handle


def test_a_taught_part_is_absent_from_the_same_scene_without_its_object(uncapping):
    assert uncapping.ground(MIRRORED)["uncap"].point == pytest.approx(mirrored(CAP), abs=25)
    assert not uncapping.ground(without((490, 24, 615, 180)))["uncap"].present


def test_objects_and_their_other_actions_stay_exactly_the_same(fast, uncapping):
    before, after = fast.ground(TABLE), uncapping.ground(TABLE, actions=fast.actions)
    assert after.records() == before.records()
    assert after.records(after.objects) == before.records(before.objects)


def test_a_known_action_moves_on_the_taught_object_alone(fast):
    before = fast.ground(MIRRORED)
    after = fast.teach([Marked(TABLE, "hold", points=[(310, 358)])]).ground(MIRRORED)  # the knife's blade
    moved = [
        new
        for old, new in zip(before.objects, after.objects, strict=True)
        if old["hold"].record() != new["hold"].record()
    ]
    assert moved == after.find("knife")
    assert moved[0]["hold"].point[0] > 255 > before.find("knife")[0]["hold"].point[0]


def test_a_taught_action_serves_given_boxes_and_streams(uncapping):
    bottle, _ = uncapping.ground(TABLE, objects=[(494, 26, 600, 176), CAN]).objects
    assert bottle["uncap"].point == pytest.approx(CAP, abs=25)
    assert [each["uncap"].present for each in uncapping.stream([TABLE] * 3)][-1]


def test_a_place_on_a_missed_thing_is_said_and_becomes_an_object(fast, caplog, coffee):
    base = blind(fast)
    model = base.teach([Marked(TABLE, "uncap", points=[CAP])])
    assert "finds no object under a mark in example 1" in caplog.text
    result = model.ground(MIRRORED)
    (place,) = result.objects
    assert (place.name, [each.action for each in place.offered]) == (None, ["uncap"])
    assert result["uncap"].point == pytest.approx(mirrored(CAP), abs=25)
    assert model.ground(MIRRORED, actions=base.actions).records() == base.ground(MIRRORED).records()
    assert model.ground(coffee).objects == []
    assert len(model.ground(TABLE, objects=[CAN]).objects) == 1


def test_a_taught_name_is_found_and_other_objects_keep_theirs(fast, named, coffee):
    before, after = fast.ground(MIRRORED), named.ground(MIRRORED)
    (drill,) = after.find("my driver")
    assert (drill.name, drill.box) == ("my driver", before.find("drill")[0].box)
    assert [x.name for x in after.objects] == ["my driver" if x.name == "drill" else x.name for x in before.objects]
    assert named.ground(coffee).find("my driver") == []
    assert named.config.teaching.names[0].hit == 1
    assert "my driver" not in fast.config.objects.names


def test_a_click_teaches_a_name_and_corrects_a_known_kind(fast):
    model = fast.teach([Marked(TABLE, name="Jar", points=[(85, 250)]), Marked(TABLE, name="mug", points=[(410, 235)])])
    result = model.ground(MIRRORED)
    assert (result.at(*mirrored((85, 250))).name, result.find("can")) == ("jar", [])
    assert [each.name for each in result.find("cup")] == ["mug"]
    assert list(model.config.objects.names) == [*fast.config.objects.names, "mug"]


def test_a_missed_thing_is_found_by_its_taught_name(fast, coffee):
    model = blind(fast).teach(Marked(photo, name="soup", boxes=[box]) for photo, box in takes(CAN))
    (soup,) = model.ground(TABLE).objects
    assert (soup.name, soup.offered) == ("soup", [])
    assert soup.box == pytest.approx(CAN, abs=30)
    assert model.ground(coffee).objects == []


def test_names_and_actions_are_stored_and_taught_again(named, tmp_path, caplog):
    named.save(tmp_path / "named")
    again = affordant.load(tmp_path / "named").teach(
        [Marked(TABLE, "uncap", points=[CAP]), Marked(TABLE, name="my_driver", boxes=[DRILL])]
    )
    assert "my driver was taught these examples before" in caplog.text
    assert again.config.teaching.names == named.config.teaching.names
    assert again.config.objects == named.config.objects
    result = again.ground(MIRRORED)
    assert (len(result.find("my driver")), result["uncap"].present) == (1, True)

    corrected = again.teach(Marked(photo, name="my driver", boxes=[box]) for photo, box in takes(CAN))
    assert corrected.config.teaching.names[0].examples == 3
    assert [each.box for each in corrected.ground(TABLE).find("my driver")] == [pytest.approx(CAN, abs=20)]


def test_the_report_shows_a_wrongly_named_example(fast):
    examples = [Marked(photo, name="driver", boxes=[box]) for photo, box in takes(DRILL)]
    examples.insert(1, Marked(sample.coffee(), name="driver", boxes=[(172, 18, 415, 290)]))
    (report,) = fast.teach(examples).config.teaching.names
    assert (report.hit, report.worst) == (0.75, "example 2")


def test_the_command_teaches_names_from_a_folder_of_boxes(cli, tmp_path):
    (tmp_path / "in/labels").mkdir(parents=True)
    (tmp_path / "in/classes.txt").write_text("my gripper")
    for index, (photo, box) in enumerate(takes(DRILL)):
        save(Image.fromarray(photo), tmp_path / f"in/images/{index}.png")
        numbers = np.hstack([(box[:2] + box[2:]) / 2, box[2:] - box[:2]]) / (photo.shape[1::-1] * 2)
        (tmp_path / f"in/labels/{index}.txt").write_text(" ".join(map(str, [0, *numbers])))
    code, out, _ = cli("teach", tmp_path / "in", "--names", "--model", "fast", "--out", tmp_path / "out", "--json")
    assert (code, json.loads(out)["name"], json.loads(out)["examples"]) == (0, "my gripper", 3)
    call = ("ground", sample.TABLE, "--model", tmp_path / "out", "--object", "my gripper", "--action", "hold", "--json")
    assert json.loads(cli(*call)[1])["object"]["box"] == pytest.approx(DRILL, abs=30)


def test_every_taught_stage_is_exported(tmp_path):
    model = blind(affordant.load("fast", precision="float32")).teach(
        [Marked(TABLE, "uncap", points=[CAP]), Marked(TABLE, name="soup", boxes=[CAN])]
    )
    export(model.predictor, tmp_path / "m.onnx", objects=True)
    onnx.checker.check_model(tmp_path / "m.onnx")
    for runtime in filter(has_modules, BACKENDS):
        backend = open_backend(Compute(1, "float32", backend=runtime))
        found = backend.load(backend.compile((tmp_path / "m.onnx").read_bytes()), "test").run(image=TABLE)
        assert found["points"][-1] == pytest.approx(model.ground(TABLE)["uncap"].point, abs=8)
        assert found["object_names"].tolist() == [len(model.config.objects.names) - 1, -1]


def test_what_cannot_teach_a_name_is_refused(fast, objectless):
    with pytest.raises(UsageError, match="knows no objects"):
        affordant.load(objectless).teach([Marked(TABLE, name="soup", boxes=[CAN])])
    with pytest.raises(UsageError, match="both an action and a name"):
        fast.teach([Marked(TABLE, "hold", name="soup", boxes=[CAN])])
    with pytest.raises(InputError, match="negative"):
        fast.teach([Marked(TABLE, name="soup", avoid=[CAP])])
    with pytest.raises(InputError, match="name needs 1 to"):
        fast.teach([Marked(TABLE, boxes=[CAN])])


@pytest.mark.parametrize("field", ["row_counts", "kinds", "fingerprint", "has_name"])
def test_damaged_names_are_refused(named, tmp_path, field):
    named.save(tmp_path)
    arrays = load_file(tmp_path / "lessons.safetensors")
    save_file(arrays | {f"names/0/{field}": arrays[f"names/0/{field}"][1:]}, tmp_path / "lessons.safetensors")
    with pytest.raises(ModelError, match="safetensors is damaged"):
        affordant.load(tmp_path).teach([Marked(TABLE, name="soup", boxes=[CAN])])


def test_a_grid_keeps_its_mass_and_place_in_another_extent():
    pasted = regrid(np.array([[1, 0], [0, 0]], np.float32), (0.5, 0.25, 1.0, 0.5), WHOLE, (4, 4))
    assert (pasted.sum(), pasted[1, 2]) == (0.5, 0.5)
