from typing import NotRequired

import numpy as np
import pytest
from typing_extensions import TypedDict

from affordant.structures.mask import Mask
from affordant.structures.records import PhotoRecord
from affordant.workflows.batch.entry import pack_mask, unpack_mask
from affordant.workflows.batch.parquet import arrow_type

arrow = pytest.importorskip("pyarrow")


def test_the_released_columns_keep_their_order_and_types():
    whole, real, text = arrow.list_(arrow.int32()), arrow.float64(), arrow.string()
    contact = [(name, arrow.list_(real)) for name in ("point_3d", "normal", "axis")]
    contact += [("width", real), ("reason", text)]
    region = [("point", whole), ("box", whole), ("score", real), *contact, ("object", arrow.int32())]
    region += [("pull", arrow.list_(real))]
    columns = [("image", text), ("action", text), ("present", arrow.bool_()), ("score", real), ("point", whole)]
    columns += [("regions", arrow.list_(arrow.struct(region))), *contact, ("zero_shot", arrow.bool_())]
    assert [(each.name, each.type) for each in arrow_type(PhotoRecord)][: len(columns)] == columns


def test_a_new_field_becomes_a_column():
    class Thing(TypedDict):
        id: int
        name: str | None
        box: list[int]

    class Longer(PhotoRecord):
        thing: NotRequired[Thing]

    expected = arrow.struct([("id", arrow.int32()), ("name", arrow.string()), ("box", arrow.list_(arrow.int32()))])
    assert arrow_type(Longer).field("thing").type == expected


def test_a_soft_mask_is_stored_with_its_edge():
    mask = Mask((200, 100), (10, 20, 150, 90), np.random.default_rng(0).random((5, 7), np.float32))
    assert np.mean(unpack_mask(pack_mask(mask), mask.size).bitmap() != mask.bitmap()) < 0.003
