"""The tables of "Deep Affordance-grounded Sensorimotor Object Recognition", and our default's beside them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from affordant.errors import DatasetError, UsageError
from affordant.evaluation.subjects import error_reduction, estimate_accuracy
from affordant.methods.recognition_paper.single_stream import AppearanceCNN
from affordant.recognition.config import HEADS, Head
from affordant.recognition.datasets import LabelledClip, read_clips
from affordant.workflows.reproduction.plan import Paper, Plan, Request, Run, Table
from affordant.workflows.reproduction.recognition_runs import LAST_FRAME, Scores, plan_run

log = logging.getLogger(__name__)

DEFAULT, SHUFFLED = "sensorimotor", "affordant.methods.sensorimotor:ShuffledMotion"
BEST_FUSION = "GTM_SML(RL5_3, RL5_3, RL6)"
_BASELINE = "Appearance CNN"
_MOST_FOLDS = 10


@dataclass(frozen=True)
class _Row:
    name: str
    run: Run
    head: Head = "object"
    output: str | None = None  # if not the label's own
    is_oracle: bool = False


class RecognitionPaper(Paper):
    presets = ("laptop", "paper")
    tables = ("streams", "gtm", "gst", "classical", "default", "subjects")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if request.methods or request.saliency:
            raise UsageError("--method and --saliency are for the grounding paper")
        separation = request.settings(AppearanceCNN.presets).separation
        work = request.out / f"{request.dataset.resolve().name}-prepared-{separation}"
        self._clips = read_clips(request.dataset, work, separation=separation, track=request.track)
        for failure in self._clips.failures:
            log.warning("Skipped %s", failure)
        training = self._clips.select("train")
        self._heads = [head for head in HEADS if len({clip.labels.get(head) for clip in training}) > 1]
        self._has_frames = all(clip.ranges for clip in training)

    def streams(self) -> Plan:
        """Table 3, as far as the clips have the labels and streams."""
        rows = [
            (self._row(_BASELINE, "appearance-cnn"), True),
            (self._row("Affordance CNN", "affordance-cnn", "affordance"), True),
            (self._row("Affordance CNN-LSTM", "affordance-cnn-lstm", "affordance"), self._has_frames),
        ]
        kept = [row for row, is_possible in rows if is_possible and row.head in self._heads] or [rows[0][0]]
        lacking = ", ".join(row.name for row, _ in rows if row not in kept)
        notes = [f"Left out, since these clips lack the label or the frames: {lacking}."] if lacking else []
        return self._plan("Table 3: single streams", kept, notes)

    def gtm(self) -> Plan:
        slow = (("RL3_3", "RL3_3"), ("RL4_3", "RL4_3"), ("RL4_3", "RL4_1"), ("RL5_3", "RL5_1"))
        rows = [
            *(self._row(f"GTM_LS({layer})", "gtm-ls", layer=layer) for layer in ("FC6", "RL6")),
            *(
                self._row(f"GTM_LS(RL5_3), {convs} CONV, {fcs} FC", "gtm-ls", convs=convs, fcs=fcs)
                for convs in (1, 2)
                for fcs in (1, 2)
            ),
            *(self._row(f"GTM_SSL({app}, {aff})", "gtm-ssl", app=app, aff=aff) for app, aff in slow),
            self._row("GTM_SML(RL5_3, RL5_1, RL6)", "gtm-sml", aff="RL5_1"),
            self._row(BEST_FUSION, "gtm-sml"),
        ]
        return self._plan("Table 4: template matching", rows)

    def gst(self) -> Plan:
        late = self._row("GST_LS(all-frames)", "gst-ls", decide="all-frames")
        rows = [
            replace(late, name="GST_LS(last-frame)", output=LAST_FRAME),
            late,
            *(
                self._row(f"GST_LA(all-frames, tau = {delay})", "gst-la", delay=delay, decide="all-frames")
                for delay in (2, 4, 6)
            ),
            self._row("GST_SSL(all-frames)", "gst-ssl", decide="all-frames"),
        ]
        return self._plan("Table 5: spatio-temporal fusion", rows, ["The first two rows score one network."])

    def classical(self) -> Plan:
        methods = {"Product rule": "product-rule", "SVM": "svm", "Naive Bayes": "naive-bayes", BEST_FUSION: "gtm-sml"}
        return self._plan("Table 6: probabilistic fusion", [self._row(*each) for each in methods.items()])

    def default(self) -> Plan:
        """Our default, and the controls that say how much of its score is the motion's."""
        run = plan_run(self.request, DEFAULT, self._clips, DEFAULT, exported=True)
        rows = [_Row(DEFAULT, run, head) for head in self._heads or HEADS]
        if len(self._heads) == 2:
            alone = self._row("without the motion streams", DEFAULT, motion=False)
            told = replace(alone, name="without them, but told the true affordance", is_oracle=True)
            rows += [alone, told, self._row("with motion shuffled between clips", SHUFFLED)]
        return self._plan("Our default", rows)

    def subjects(self) -> Plan:
        """The default on each subject, trained on the others of every split."""
        clips = self._clips.clips
        names = sorted({clip.labels.get("subject", "") for clip in clips})
        if len(names) < 2 or "" in names:
            raise DatasetError(f"{self._clips.root}: `subjects` needs each clip's subject, and two or more of them")
        runs: dict[str, Run] = {}
        for held in (names[first::_MOST_FOLDS] for first in range(min(len(names), _MOST_FOLDS))):
            split = [replace(clip, split="test" if clip.group in held else "train") for clip in clips]
            name = f"{DEFAULT} without subject {', '.join(held)}"
            runs |= dict.fromkeys(
                held, plan_run(self.request, name, replace(self._clips, clips=split), DEFAULT, exported=True)
            )

        def tabulate() -> Iterator[Table]:
            rows, shares = [], []
            for name in names:
                scores, own = runs[name].read(Scores), [clip for clip in clips if clip.group == name]
                shares.append([100 * scores.right(own, head).mean() for head in scores.labels])
                unlabelled = sum(not scores.logits.get(clip.name) for clip in own)
                rows.append([name, str(len(own)), *(f"{each:.1f}" for each in shares[-1]), str(unlabelled)])
            for title, summarise in (("mean", np.mean), ("worst", np.min)):
                rows.append([title, "", *(f"{each:.1f}" for each in summarise(shares, axis=0)), ""])
            header = ["subject left out", "clips", *(f"{head}, %" for head in scores.labels), "given no label"]
            notes = [f"The subjects are left out in {_MOST_FOLDS} groups."] if len(names) > _MOST_FOLDS else []
            yield Table("Our default on each subject", header, rows, notes)

        return Plan(list(runs.values()), tabulate)

    def _row(self, name: str, method: str, head: Head = "object", **own: object) -> _Row:
        return _Row(name, plan_run(self.request, name, self._clips, method, exported=False, **own), head)

    def _plan(self, title: str, rows: Sequence[_Row], notes: Sequence[str] = ()) -> Plan:
        compared = any(row.head == "object" for row in rows)
        baseline = self._row(_BASELINE, "appearance-cnn")

        def tabulate() -> Iterator[Table]:
            cells = [self._cells(row, baseline) for row in rows]
            header = ["network", "label", "accuracy, %", "error reduction over the appearance CNN"][: 3 + compared]
            count = len(self._clips.select("test"))
            yield Table(f"{title}, {count} test clips", header, [each[: len(header)] for each in cells], notes)

        return Plan([row.run for row in (*[baseline] * compared, *rows)], tabulate)

    def _cells(self, row: _Row, baseline: _Row) -> list[str]:
        clips = [clip for clip in self._clips.select("test") if row.head in clip.labels]
        right, subjects, reduction = self._right(row, clips), [clip.group for clip in clips], ""
        if row.head == "object" and row.name != baseline.name and not (before := self._right(baseline, clips)).all():
            reduction = f"{error_reduction(right, before, subjects):.0%}"
        return [row.name, row.head, f"{estimate_accuracy(right, subjects).in_percent():.1f}", reduction]

    def _right(self, row: _Row, clips: Sequence[LabelledClip]) -> NDArray[np.bool_]:
        scores = row.run.read(Scores)
        scores = scores.told_the_affordance(self._clips.select("train"), clips) if row.is_oracle else scores
        return scores.right(clips, row.head, row.output)
