"""The sum of xᵀx over pieces of wide rows, copied into panels for OpenBLAS's small-matrix kernels.

Those kernels (see `strips`) are fastest on contiguous operands. So each piece is copied once into panels of a few
columns, and every pair of panels is multiplied. The symmetric routine copies each piece twice, and has a slower kernel.
"""

import numpy as np

from adaline._common.alignment import aligned

PANEL_COLUMNS = 32  # the kernels' own block
PANEL_ROWS = 960  # with more, the product of two panels would be too large for them


class PanelSum:
    """Σ r·rᵀ over pieces of up to `PANEL_ROWS` rows, for r = [scale·(x − origin), border]. x fills whole panels."""

    def __init__(self, origin: np.ndarray, border: int) -> None:
        count = len(origin) // PANEL_COLUMNS
        self._origin = origin.reshape(count, 1, PANEL_COLUMNS) if origin.any() else None
        self._panels = aligned(np.empty, (count, PANEL_ROWS, PANEL_COLUMNS))
        self._with_later = [np.zeros((later, PANEL_COLUMNS, PANEL_COLUMNS)) for later in reversed(range(count))]
        self._with_itself = np.zeros((count, 2, PANEL_COLUMNS // 2, PANEL_COLUMNS))
        self._with_border, self._corner = np.zeros((count, border, PANEL_COLUMNS)), np.zeros((border, border))

    def add(self, x: np.ndarray, scale: np.ndarray | None, border: np.ndarray) -> None:
        panels = self._panels[:, : len(x)]
        panels[:] = x.reshape(len(x), -1, PANEL_COLUMNS).swapaxes(0, 1)
        if self._origin is not None:
            panels -= self._origin
        if scale is not None:
            panels *= scale
        for number, sums in enumerate(self._with_later[:-1]):
            sums += panels[number + 1 :].mT @ panels[number]
        # In halves, since NumPy would give a whole panel's product with itself to the symmetric routine.
        self._with_itself += panels.mT.reshape(len(panels), 2, -1, len(x)) @ panels[:, None]
        self._with_border += border.T @ panels
        self._corner += border.T @ border

    def total(self) -> np.ndarray:
        border = len(self._corner)
        total = np.empty((len(self._panels) * PANEL_COLUMNS + border,) * 2)
        for parts in zip(self._with_itself, self._with_later, self._with_border, strict=True):
            strip = np.concatenate([part.reshape(-1, PANEL_COLUMNS) for part in parts])
            rest = total[-len(strip) :, -len(strip) :]
            rest[:, :PANEL_COLUMNS], rest[:PANEL_COLUMNS] = strip, strip.T
        total[-border:, -border:] = self._corner
        return total
