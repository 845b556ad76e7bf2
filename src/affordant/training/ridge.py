"""Ridge regression from long feature vectors, in time that is linear in the rows and memory that doesn't grow."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

LANDMARKS = 2048
_CHUNK = 512  # rows in memory at a time
_JITTER = 1e-3  # lets landmarks repeat


class Ridge(nn.Module):
    """From centred, unit-length features to `wanted` (rows x outputs).

    `read` gives the rows that it is asked for, in groups (each rows x features) that get the same weight.

    It is exact for up to `landmarks` rows or features. Past both, the weights are the best that lie in the span of
    that many rows (the Nyström method). `held_out` has each row's outputs from a fit without the row's fold.
    """

    mean: Tensor
    weight: Tensor

    def __init__(
        self,
        read: Callable[[Tensor], Sequence[Tensor]],
        wanted: Tensor,
        ridge: float,
        folds: Tensor,
        landmarks: int = LANDMARKS,
    ) -> None:
        super().__init__()
        chosen = torch.randperm(len(wanted), generator=torch.Generator().manual_seed(0))[:landmarks]
        basis = _basis(self._centre_on(read(chosen)))

        def chunks(fold: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
            for rows in torch.nonzero(folds == fold)[:, 0].split(_CHUNK):
                yield rows, self._unit(read(rows))

        # Each fold's normal equations. A fit without a fold is then a subtraction away.
        wanted, names, size = wanted - wanted.mean(0), folds.unique(), len(self.mean if basis is None else basis)
        sums = torch.zeros(len(names), size, size + wanted.shape[1])
        for own, fold in zip(sums, names, strict=True):
            for rows, unit in chunks(fold):
                reduced = unit if basis is None else unit @ basis.T
                own.addmm_(reduced.T, torch.cat([reduced, wanted[rows]], dim=1))

        def solve(equations: Tensor) -> Tensor:
            solution: Tensor = torch.linalg.solve(equations[:, :size] + ridge * torch.eye(size), equations[:, size:])
            return solution if basis is None else basis.T @ solution

        total, self.held_out = sums.sum(0), torch.zeros_like(wanted)
        for own, fold in zip(sums, names, strict=True):
            weight = solve(total - own)
            for rows, unit in chunks(fold):
                self.held_out[rows] = unit @ weight
        self.register_buffer("weight", solve(total), persistent=False)

    def _centre_on(self, groups: Sequence[Tensor]) -> Tensor:
        """Take each group's mean and usual offset from these rows, and give them at unit length."""
        self._sizes = [group.shape[1] for group in groups]
        self._usual = [float((group - group.mean(0)).norm(dim=1).mean().clamp(min=1e-6)) for group in groups]
        self.register_buffer("mean", torch.cat([group.mean(0) for group in groups]), persistent=False)
        return self._unit(groups)

    def _offsets(self, groups: Sequence[Tensor]) -> Iterator[Tensor]:
        return (group - mean for group, mean in zip(groups, self.mean.split(self._sizes), strict=True))

    def _unit(self, groups: Sequence[Tensor]) -> Tensor:
        return torch.cat([functional.normalize(each) / len(groups) ** 0.5 for each in self._offsets(groups)], dim=1)

    def forward(self, *groups: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and each group's offset from its mean in units of a usual one."""
        offsets = [each / usual for each, usual in zip(self._offsets(groups), self._usual, strict=True)]
        return self._unit(groups) @ self.weight, torch.cat(offsets, dim=1)


def _basis(rows: Tensor) -> Tensor | None:
    """Orthonormal rows with the same span. None if the features are no more than the rows, and serve as they are."""
    if rows.shape[1] <= len(rows):
        return None
    factor = torch.linalg.cholesky((rows @ rows.T).double() + _JITTER * torch.eye(len(rows))).float()
    return torch.linalg.solve_triangular(factor, rows, upper=False)
