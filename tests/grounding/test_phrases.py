import json

import numpy as np
import pytest
from PIL import Image
from toys import save

from affordant.errors import UsageError
from affordant.grounding.vocabulary import fit_translator, unit
from affordant.io import sample


def test_the_translator_recovers_a_linear_map():
    random = np.random.default_rng(0)
    matrix, patches = random.normal(size=(6, 4)), unit(random.normal(size=(9, 16, 6)))
    fitted = fit_translator(((each, each @ matrix + 2) for each in patches), ridge=1e-8)
    np.testing.assert_allclose(fitted, np.vstack([matrix, np.full(4, 2)]), atol=1e-3)


def test_each_object_has_its_own_guess(shipped):
    pytest.importorskip("transformers")
    result = shipped.with_parts(["the blade", "the handle"]).ground(sample.table())
    (knife,) = result.find("knife")
    assert knife["the blade"].point[0] < 385 < knife["the handle"].point[0]
    assert all(each.mask[each["the handle"].point[::-1]] for each in [*result.find("screwdriver"), knife])


def test_named_parts_are_found_and_called_guesses(cli, fast, coffee, tmp_path):
    pytest.importorskip("transformers")
    photo = save(Image.fromarray(coffee), tmp_path / "a.png")
    code, out, err = cli("ground", photo, "--part", "the coffee", "--part", "spoon", "--action", "hold", "--json")
    hold, drink, spoon = map(json.loads, out.splitlines())
    assert (code, "Zero-shot" in err, "zero_shot" in hold, drink["zero_shot"]) == (0, True, False, True)
    assert drink["point"] == pytest.approx([290, 140], abs=75)
    assert spoon["point"][0] > 320

    assert fast.with_parts("spoon").ground(coffee)["hold"].record() == fast.ground(coffee)["hold"].record()
    with pytest.raises(UsageError, match="already knows hold"):
        fast.with_parts("Hold")
