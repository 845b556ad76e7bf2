import pytest

from affordant.workflows.loading import load_grounder


@pytest.fixture(autouse=True)
def loaded_once(fast, monkeypatch):
    """Loading `fast` takes longer than a run on a few photos."""

    def load(model, **options):
        return fast if model == "fast" else load_grounder(model, **options)

    monkeypatch.setattr("affordant.workflows.ground.load_grounder", load)
