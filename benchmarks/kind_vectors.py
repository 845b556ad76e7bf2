"""Writes SigLIP's vectors of the words by which `recognize` names things.

    python benchmarks/kind_vectors.py

Run it again when a table of kinds changes.
"""

from collections import Counter

import numpy as np

from affordant.files import write_bytes
from affordant.grounding.vocabulary import unit
from affordant.recognition.looks import VECTORS_FILE, known_kinds
from affordant.runtime.siglip import Siglip
from affordant.runtime.vit_weights import pack_weights


def main() -> None:
    words, kinds, vectors = Siglip().words, known_kinds(), {}
    counts = Counter(word for kind in kinds for word in (kind.name, *kind.synonyms))
    for kind in kinds:
        # A word that two kinds share, such as "cabinet", would blur them.
        own = [kind.name or "household object", *(word for word in kind.synonyms if counts[word] == 1)]
        each = words([f"a photo of a {word}" for word in own])
        states = (
            words([f"{state} {own[0]}" for state in ("an open", "a closed")]) if "open" in kind.actions else each[:1]
        )
        vectors[kind.name] = unit(each[0] + each.mean(axis=0) + states.mean(axis=0))
    write_bytes(VECTORS_FILE, pack_weights({name: np.atleast_2d(each) for name, each in vectors.items()}))


if __name__ == "__main__":
    main()
