import pytest
from annotation_files import PHOTO, labelme, write

from affordant.datasets import read_dataset
from affordant.errors import InputError
from affordant.evaluation.subsets import find_subsets


@pytest.fixture
def members(tmp_path):
    names = ("test/day1/a", "test/day2/a", "test/day2/b", "train/c")
    for name in names:
        write(tmp_path, {f"{name}.png": PHOTO + name.encode(), f"{name}.json": labelme("")})
    data = read_dataset(tmp_path)

    def read(table):
        subsets = find_subsets(data.annotated("test"), write(tmp_path, {"a.csv": table}) / "a.csv", data.examples)
        given = set(subsets.members) - subsets.computed - {"Big", "Middle", "Small"}
        return {name: sorted(f"{e.photo.parent.name}/{e.photo.stem}" for e in subsets.members[name]) for name in given}

    return read


def test_remarks_are_no_attribute(members):
    table = 'image,BC,notes,Who,wet,spare\nday1/a.png,1,1,"Ada, 3 May",no,\nb,0,blurred,Bo,x,'
    assert members(table) == {"background_clutter": ["day1/a"], "wet": ["day2/b"]}


@pytest.mark.parametrize("table", ["image,BC\nb,maybe", "image,wet\nday1/a,1\nday2/a,0\nb,maybe"])
def test_a_slip_in_an_attribute_is_refused(members, table):
    with pytest.raises(InputError, match="b has 'maybe'"):
        members(table)


def test_rows_for_no_photo_or_for_several_are_named(members, caplog):
    table = "image,wet\nD:\\old\\day2\\a.png,1\nday1/b.png,1\ntypo.png,1\nc.png,1\na.png,1"
    assert members(table) == {"wet": ["day2/a"]}
    assert [message.split(": ")[-1] for message in caplog.messages] == ["a.png", "day1/b.png, typo.png"]
