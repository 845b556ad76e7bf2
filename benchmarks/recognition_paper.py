"""Tables 3 to 6 of "Deep Affordance-grounded Sensorimotor Object Recognition", and our default beside them.

    python benchmarks/recognition_paper.py 3 4 5 6 default       # on simulated clips, which it makes
    python benchmarks/recognition_paper.py real speed            # on UTD-MHAD
    python benchmarks/recognition_paper.py 3 4 5 6 --dataset SOR3D --preset paper

Finished runs are not repeated. The paper's networks are scored in PyTorch, and the default through its export.
"""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

import cyclopts
import numpy as np
import simulate
import torch
from common import AFFORDANT, DATA, measure_command, median_times, print_table

import affordant
from affordant.evaluation.bootstrap import estimate_means
from affordant.evaluation.clips import error_reduction, evaluate
from affordant.files import write_json
from affordant.io.clips import find_clips
from affordant.methods import FOR_CLIPS
from affordant.methods.base.recognition import RecognitionData
from affordant.methods.sensorimotor import Sensorimotor
from affordant.recognition.datasets import ClipSet, LabelledClip, read_clips
from affordant.recognition.features import APPEARANCE, describe
from affordant.training.settings import choose_settings
from affordant.training.workspace import Workspace
from affordant.workflows.training.clips import fit_method, train

RUNS = Path("runs", "recognition")
UTD_MHAD = DATA / "rgbd" / "utd-mhad"
APPEARANCE_CNN = ("Appearance CNN", "appearance-cnn", {})
BEST_GTM = ("GTM_SML(RL5_3, RL5_3, RL6)", "gtm-sml", {})
AFFORDANCE_STREAMS = [("Affordance CNN", "affordance-cnn", {}), ("Affordance CNN-LSTM", "affordance-cnn-lstm", {})]
TABLES = {
    "3": [APPEARANCE_CNN, *AFFORDANCE_STREAMS],
    "4": [
        *((f"GTM_LS({layer})", "gtm-ls", {"layer": layer}) for layer in ("FC6", "RL6")),
        *((f"GTM_LS(RL5_3), {c} CONV, {f} FC", "gtm-ls", {"convs": c, "fcs": f}) for c in (1, 2) for f in (1, 2)),
        *(
            (f"GTM_SSL({app}, {aff})", "gtm-ssl", {"app": app, "aff": aff})
            for app, aff in (("RL3_3", "RL3_3"), ("RL4_3", "RL4_3"), ("RL4_3", "RL4_1"), ("RL5_3", "RL5_1"))
        ),
        ("GTM_SML(RL5_3, RL5_1, RL6)", "gtm-sml", {"aff": "RL5_1"}),
        BEST_GTM,
    ],
    "5": [
        ("GST_LS(last-frame)", "gst-ls", {"decide": "last-frame"}),
        ("GST_LS(all-frames)", "gst-ls", {}),
        *((f"GST_LA(all-frames, tau = {delay})", "gst-la", {"delay": delay}) for delay in (2, 4, 6)),
        ("GST_SSL(all-frames)", "gst-ssl", {}),
    ],
    "6": [("Product rule", "product-rule", {}), ("SVM", "svm", {}), ("Naive Bayes", "naive-bayes", {})],
}


class Shuffled(Sensorimotor):
    """The control: every clip gets another clip's motion."""

    donors: dict[str, LabelledClip]

    def describe(self, clip: LabelledClip, variant: int = 0) -> dict:
        own = super().describe(clip, variant)
        return super().describe(self.donors[clip.name], variant) | {
            name: own[name] for name in APPEARANCE if name in own
        }


@dataclass(frozen=True)
class Bench:
    source: Path
    preset: str

    @property
    def folder(self) -> Path:
        return RUNS / f"{self.source.resolve().name}-{self.preset}"

    @property
    def prepared(self) -> Path:
        return RUNS / f"{self.source.resolve().name}-prepared{'-paper' * (self.preset == 'paper')}"

    @cache  # noqa: B019 (one bench lives as long as the process)
    def clips(self) -> ClipSet:
        return read_clips(self.source, self.prepared, separation="paper" if self.preset == "paper" else "geometry")

    def truth(self, head: str) -> np.ndarray:
        names = sorted({clip.labels[head] for clip in self.clips().select("train")})
        return np.array([names.index(clip.labels[head]) for clip in self.clips().select("test")])

    def logits(self, method: str, overrides: dict) -> dict[str, np.ndarray]:
        """A method's scores for the test clips, by label."""
        presets = FOR_CLIPS.find(method).presets
        settings = choose_settings(presets, self.preset if self.preset in presets else None, overrides)
        run = self.folder / f"{method}-{hashlib.sha256(repr(settings).encode()).hexdigest()[:8]}"
        if not (run / "test.json").exists():
            workspace = Workspace(run, RUNS / "features", overwrite=False)
            network = fit_method(self.clips(), method, settings, workspace).network
            scores = network.predict(self.clips().select("test"))
            write_json(run / "test.json", {head: scores[f"{head}_logits"].tolist() for head in network.data.labels})
            workspace.clean_up()
        return {head: np.array(values) for head, values in json.loads((run / "test.json").read_text()).items()}

    def right(self, method: str, overrides: dict) -> tuple[str, np.ndarray]:
        head, logits = next(iter(self.logits(method, overrides).items()))
        return head, logits.argmax(axis=1) == self.truth(head)

    def row(self, name: str, head: str, right: np.ndarray) -> Sequence[str]:
        subjects = [clip.group for clip in self.clips().select("test")]
        accuracy = f"{estimate_means(100 * right, subjects)[0]:.1f}"
        if head != "object" or name == APPEARANCE_CNN[0]:
            return name, head, accuracy, ""
        wrong = np.stack([~right, ~self.right(*APPEARANCE_CNN[1:])[1]], axis=1)
        return name, head, accuracy, f"{error_reduction(wrong.tolist(), subjects):.0%}"

    def default_rows(self) -> list[Sequence[str]]:
        model = self.folder / "sensorimotor"
        self.clips()
        if not (model / "config.json").exists():
            train(self.prepared, model, cache=RUNS / "features")
        scored = evaluate(affordant.load(model), self.clips())
        rows = []
        for head in scored.model.config.labels:
            right = np.array([result.label(head) == clip.labels[head] for clip, result in scored.results.items()])
            confidence = scored.summary()[head]["mean_confidence"]
            rows.append(self.row(f"`sensorimotor` (mean confidence {100 * confidence:.1f})", head, right))
        return rows

    def control_rows(self) -> list[Sequence[str]]:
        alone = self.logits("sensorimotor", {"motion": False})["object"]
        training = self.clips().select("train")
        labels = {head: tuple(sorted({clip.labels[head] for clip in training})) for head in ("object", "affordance")}
        table = RecognitionData(training, labels, None, RUNS, None).pair_table().numpy()
        told = alone + np.log(table / table.sum(axis=1, keepdims=True) + 1e-9).T[self.truth("affordance")]
        Shuffled.donors = {}
        for split in ("train", "val", "test"):
            clips = self.clips().select(split)
            Shuffled.donors |= {
                clip.name: clips[i]
                for clip, i in zip(clips, np.random.default_rng(0).permutation(len(clips)), strict=True)
            }
        FOR_CLIPS["shuffled"] = "__main__:Shuffled"
        truth = self.truth("object")
        return [
            self.row("without the motion streams", "object", alone.argmax(axis=1) == truth),
            self.row("without them, but told the true affordance", "object", told.argmax(axis=1) == truth),
            self.row("with motion shuffled between clips", *self.right("shuffled", {})),
        ]


def speed(bench: Bench) -> None:
    bench.default_rows()
    model, clip = affordant.load(bench.folder / "sensorimotor"), bench.clips().select("test")[0]
    streams, raw = clip.streams(), next(each for each in find_clips(bench.source) if each.name == clip.name)
    data = RecognitionData([clip], {"object": model.config.labels["object"]}, clip.ranges, RUNS, None)
    best = FOR_CLIPS.find("gtm-sml")
    network = best(best.presets["paper"], data).eval().to(memory_format=torch.channels_last)
    pictures = list(network.example().values())
    views = []
    groups = describe(streams, lambda view: views.append(view) or model._encoder(view))
    feeds = {name: values[None] for name, values in groups.items()}
    with torch.inference_mode():
        times = median_times(
            {
                f"{BEST_GTM[0]}, `paper` size, eager PyTorch": lambda: network(*pictures),
                f"`sensorimotor`: its {len(views)} encoder passes and head": lambda: (
                    list(map(model._encoder, views)),
                    model._network.run(**feeds),
                ),
                "`sensorimotor`: from the streams, with its pictures and histograms": lambda: model.recognize_streams(
                    streams, ""
                ),
                f"`recognize`: from a raw clip of {len(list(raw.depth.iterdir()))} frames": lambda: model.recognize(
                    raw
                ),
            },
            rounds=3,
            calls=3,
        )
    peer = next(iter(times.values()))
    print_table(
        ("", "time", "speed-up"), [(name, f"{each:.0f} ms", f"{peer / each:.1f}x") for name, each in times.items()]
    )
    seconds, megabytes = measure_command(*AFFORDANT, "train", UTD_MHAD, "--out", RUNS / "timed", "--overwrite", runs=1)
    print(f"`affordant train` on raw UTD-MHAD: {seconds:.0f} s, {megabytes:.0f} MB in its largest process\n")


def main(
    *tables: Literal["3", "4", "5", "6", "default", "real", "speed"],
    dataset: Path | None = None,
    preset: Literal["laptop", "paper"] = "laptop",
) -> None:
    """Train what is missing, and print the tables.

    Args:
        dataset: Raw SOR3D, or any clips with both labels. By default, simulated clips.
    """
    bench = Bench(dataset or RUNS / "tabletop", preset)
    if dataset is None and set(tables) != {"real"}:
        simulate.main(bench.source, one_held_out_view=True)
    for table in tables:
        started, used = time.perf_counter(), replace(bench, source=UTD_MHAD) if table == "real" else bench
        if table == "speed":
            speed(bench)
            continue
        rows = [
            used.row(name, *used.right(*run))
            for name, *run in TABLES.get(table, AFFORDANCE_STREAMS * (table == "real"))
        ]
        rows += used.default_rows() if table in ("default", "real") else []
        rows += used.control_rows() if table == "default" else []
        kind = "simulated" if used.source == RUNS / "tabletop" else used.source.name
        print(
            f"{table}: {kind}, {len(used.clips().select('test'))} test clips, {time.perf_counter() - started:.0f} s\n"
        )
        print_table(("network", "label", "accuracy, %", "error reduction over the appearance CNN"), rows)


if __name__ == "__main__":
    cyclopts.run(main)
