"""Compares a trained grounding network with its export."""

import numpy as np
import torch

from affordant.grounding.predictor import Prediction
from affordant.training.loop import fit


def keep_networks(monkeypatch):
    """A list that gets each network as it is trained."""
    networks = []
    monkeypatch.setattr(
        "affordant.workflows.training.photos.fit", lambda n, *a, **k: networks.append(n) or fit(n, *a, **k)
    )
    return networks


def mismatch(model, network, photo):
    """The mean difference between the exported maps and PyTorch's, both scaled from 0 to 1."""
    embedding = model.predictor.embed(model.predictor.read(photo))
    pixels = embedding.pixels
    with torch.no_grad():
        expected = Prediction(*(each[0].numpy() for each in network(*network.inputs(pixels).values())[:2]))
    return np.abs(model.predictor.decode(embedding).scaled_maps() - expected.scaled_maps()).mean()
