"""A grounding model as one ONNX file: an RGB image of any size in, and points out."""

import json
from pathlib import Path

import numpy as np
from onnx import helper

from affordant.errors import ModelError
from affordant.files import write_bytes
from affordant.grounding.predictor import Predictor
from affordant.runtime.encoder import build_graph
from affordant.runtime.folder import MAX_GRAPH_BYTES, NETWORK_FILE
from affordant.runtime.graphs import chain, from_bytes, from_text

# `Photo.resized`, to the last bit: Pillow's fixed-point mean over whole blocks, then its bilinear filter.
_REDUCE = """
reduce (uint8[height, width, 3] image) => (uint8[3, ?, ?] new_image, int64[2] photo_size) {
    sides = Shape<end = 2>(image)
    photo_size = Gather(sides, swapped)
    ratios = Div(sides, twice_side)
    factors = Max(ratios, one)
    spare = Sub(factors, one)
    raised = Add(sides, spare)
    blocks = Div(raised, factors)
    covered = Mul(blocks, factors)
    missing = Sub(covered, sides)
    pads = Concat<axis = 0>(zeros, missing)
    padded = Pad(image, pads, , first_two)
    listed = Concat<axis = 0>(blocks, factors, three, rest)
    band_shape = Gather(listed, bands)
    banded = Reshape(padded, band_shape)
    band_height = Gather(factors, zero)
    adder_shape = Concat<axis = 0>(one, band_height)
    adder = Expand(one_byte, adder_shape)
    row_sums = MatMulInteger(adder, banded)
    block_shape = Gather(listed, blocks_across)
    grouped = Reshape(row_sums, block_shape)
    floats = Cast<to = 1>(grouped)
    column_sums = ReduceSum<keepdims = 0>(floats, third)
    sums = Cast<to = 7>(column_sums)

    # The last block of each row and column may be cut off by the edge.
    grid_shape = Concat<axis = 0>(blocks, one)
    everywhere = Expand(one_byte, grid_shape)
    every_block = Cast<to = 7>(everywhere)
    down = CumSum(every_block, nought)
    across = CumSum(every_block, unity)
    numbers = Concat<axis = 2>(down, across)
    ends = Mul(numbers, factors)
    inside = Min(ends, sides)
    starts = Sub(ends, factors)
    extents = Sub(inside, starts)
    heights, widths = Split<axis = 2, num_outputs = 2>(extents)
    counts = Mul(heights, widths)

    halves = Div(counts, third)
    rounded = Add(sums, halves)
    multipliers = Div(unit, counts)
    scaled = Mul(rounded, multipliers)
    means = Div(scaled, unit)
    reduced = Cast<to = 2>(means)
    new_image = Transpose<perm = [2, 0, 1]>(reduced)
}
"""
# Resizes the last axis and swaps it with the one before. The Resize operator rounds otherwise, and that moves points.
_STRETCH = """
stretch (uint8[3, ?, ?] image) => (uint8[3, ?, ?] new_image) {
    lengths = Shape<start = -1>(image)
    length = Squeeze(lengths)
    count = Cast<to = 11>(length)
    places = Range(half, count, unity)
    scale = Div(count, side)
    centres = Mul(cells, scale)
    reach = Max(scale, unity)
    offsets = Sub(places, centres)
    distances = Abs(offsets)
    shares = Div(distances, reach)
    tent = Sub(unity, shares)
    raw = Max(tent, nought)
    totals = ReduceSum(raw, last)
    weights = Div(raw, totals)
    raised = Mul(weights, unit)
    nudged = Add(raised, half)
    fixed = Floor(nudged)
    pixels = Cast<to = 11>(image)
    columns = Transpose<perm = [0, 2, 1]>(pixels)
    sums = MatMul(fixed, columns)
    means = Div(sums, unit)
    rounded = Add(means, half)
    new_image = Cast<to = 2>(rounded)
}
"""
_BACK = "back (uint8[3, ?, ?] image) => (uint8[?, ?, 3] new_image) { new_image = Transpose<perm = [1, 2, 0]>(image) }"
_BATCH = "batch (uint8[?, ?, 3] image) => (uint8[1, ?, ?, 3] new_image) { new_image = Unsqueeze(image, zero) }"
_RESULTS = """
results (float[1, ?, ?, ?] maps, float[1, ?] evidence, int64[2] photo_size)
     => (int64[actions, 2] points, float[actions] scores, bool[actions] present, float[actions, ?, ?] new_maps) {
    own = Squeeze(maps, zero)
    low = ReduceMin(own, last_two)
    lifted = Sub(own, low)
    high = ReduceMax(lifted, last_two)
    safe_high = Max(high, tiny)
    new_maps = Div(lifted, safe_high)

    flat = Flatten(new_maps)
    peak = ArgMax<axis = 1>(flat)
    shape = Shape(own)
    cells = Gather(shape, columns_and_rows)
    column_count = Gather(shape, two)
    column = Mod(peak, column_count)
    row = Div(peak, column_count)
    cell = Concat<axis = 1>(column, row)
    doubled = Mul(cell, two)
    centre = Add(doubled, one)
    stretched = Mul(centre, photo_size)
    halves = Mul(cells, two)
    points = Div(stretched, halves)

    own_evidence = Squeeze(evidence, zero)
    sloped = Mul(own_evidence, slope)
    odds = Add(sloped, offset)
    scores = Sigmoid(odds)
    present = Greater(scores, thresholds)
}
"""


def export(model: Predictor, path: Path) -> None:
    """int8 uses ONNX Runtime's own operators. The float precisions use only standard ones, for any runtime."""
    config, side = model.config, model.config.preprocessing.size
    graphs = [model.bundle.file(NETWORK_FILE)]
    if config.encoder:
        precision = model.compute.arithmetic
        graphs.append(build_graph(config.encoder, precision, model.bundle.tuned_encoder, portable=precision != "int8"))
    check_fits(model.name, sum(map(len, graphs)))
    network, *encoder = (from_bytes(graph, model.name) for graph in graphs)
    labels = ["any"] if config.action_blind else list(config.labels)
    numbers = {
        "half": 0.5,
        "unity": 1,
        "nought": 0,
        "unit": 2**22,
        "side": side,
        "cells": np.arange(0.5, side)[:, None],
    }
    stretch = from_text(
        _STRETCH, last=[-1], floats=np.float64, **{name: np.asarray(value, float) for name, value in numbers.items()}
    )
    stages = {
        "reduce": from_text(
            _REDUCE,
            swapped=[1, 0],
            twice_side=2 * side,
            one=[1],
            third=[2],
            three=[3],
            rest=[-1],
            zero=[0],
            nought=0,
            unity=1,
            zeros=[0, 0],
            first_two=[0, 1],
            one_byte=np.uint8(1),
            bands=[0, 2, 5],
            blocks_across=[0, 1, 3, 4],
            unit=2**24,
        ),
        "across": stretch,
        "down": stretch,
        "pixels": from_text(_BACK),
        "batch": from_text(_BATCH, zero=[0]),
        **({"encoder": encoder[0]} if encoder else {}),
        "network": network,
        "results": from_text(
            _RESULTS,
            zero=[0],
            one=1,
            two=2,
            last_two=[-2, -1],
            columns_and_rows=[2, 1],
            tiny=1e-30,
            slope=config.calibration.slope,
            offset=config.calibration.offset,
            thresholds=[-1.0 if label in config.zero_shot else config.calibration.threshold for label in labels],
        ),
    }
    whole = chain(stages, ("points", "scores", "present", "maps"))
    helper.set_model_props(whole, {"actions": json.dumps(labels), "zero_shot": json.dumps(config.zero_shot)})
    write_bytes(path, whole.SerializeToString())


def check_fits(name: str, size: int) -> None:
    if size > MAX_GRAPH_BYTES:
        raise ModelError(f"{name}: too large for one ONNX file: {size / 1e9:.1f} GB, and the format ends at 2 GB")
