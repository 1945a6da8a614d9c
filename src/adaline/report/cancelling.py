"""The report on a cleaned signal."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from adaline._common.options import as_flag, spell
from adaline._common.text import counted, listing
from adaline.plot.trace import Trace
from adaline.plot.waves import draw_signals, draw_spectra
from adaline.report.page import Page, source_name
from adaline.signals.recordings import Recording
from adaline.signals.streams import Outcome

_MOST_CHANNELS, _MOST_LINES = 3, 5


class Watcher:
    """Is shown each block before and after cleaning, and then makes the page."""

    def __init__(self, names: Sequence[str], sample_rate: float) -> None:
        self.names = list(names)
        self.traces = [Trace(sample_rate) for _ in self.names[:_MOST_CHANNELS]]

    def __call__(self, before: np.ndarray, after: np.ndarray) -> None:
        for channel, trace in enumerate(self.traces):
            trace.add(before[:, channel], after[:, channel])

    def page(self, outcome: Outcome, primary: str, reference: str, source: Recording | None) -> Page:
        rate = outcome.sample_rate
        figures = [
            (f"Line at {frequency:g} Hz", f"{before:.1f} → {after:.1f} dB", "above its surroundings")
            for frequency, before, after in outcome.lines[:_MOST_LINES]
        ]
        if source is not None:
            figures.append(("Reduction", f"{round(outcome.reduction_db, 1) + 0.0} dB", "in power, over all samples"))
        figures.append(("Length", f"{outcome.samples / rate:,.6g} s", f"at {rate:,.10g} Hz"))
        for name, samples in (("Delay", outcome.delay), ("Filter length", outcome.taps)):
            if samples is not None:
                figures.append((name, f"{1000 * samples / rate:,.1f} ms", counted(samples, "sample")))
        read = [f"{counted(outcome.samples, 'sample')} of {_channels(self.names, primary)}."]
        if source is None:
            lead = f"Mains hum at {outcome.mains:g} Hz was removed." if outcome.mains else "No hum was removed."
        else:
            lead = "The part of the signal that the reference explains was removed."
            read.append(f"The reference: {_channels(source.names, reference)}.")
        page = Page(
            "cancel",
            f"Cleaning {source_name(primary)}",
            lead,
            figures,
            read,
            [spell(note, as_flag) for note in outcome.notes],
        )
        if len(self.traces) < len(self.names):
            page.picture_notes.append(f"The plots show the first {len(self.traces)} channels; the figures cover all.")
        for name, trace in zip(self.names, self.traces, strict=False):
            channel = f": {name}" * (len(self.names) > 1)
            page.draw(f"Signal{channel}", "The whole signal, before and after cleaning.", draw_signals, trace)
            page.draw(f"Spectrum{channel}", "The gap between the two curves is what was removed.", draw_spectra, trace)
        return page


def _channels(names: Sequence[str], path: str) -> str:
    return f"{counted(len(names), 'channel')} ({listing(names)}) from {source_name(path)}"
