"""Find a baby's heartbeat under its mother's, as Widrow and his colleagues did in 1975.

    python examples/foetal_ecg.py foetal_ecg.dat

The file is the cutaneous recording in KU Leuven's DaISy collection: 250 Hz; time, five abdominal leads and
three chest leads. The picture goes to foetal_ecg.png.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import adaline

if len(sys.argv) != 2:
    sys.exit(__doc__)
recording = np.loadtxt(sys.argv[1])
time, abdomen, chest = recording[:, 0], recording[:, 1], recording[:, 6:]
baby = adaline.cancel(abdomen, chest, sample_rate=250)

traces = {
    "Reference: a chest lead, with the mother's heartbeat": chest[:, 0],
    "Primary: an abdominal lead, with both heartbeats": abdomen,
    "After cancelling: the baby's faster heartbeat": baby,
}
figure, panels = plt.subplots(3, sharex=True, figsize=(10, 6), layout="constrained")
for panel, (title, trace) in zip(panels, traces.items(), strict=True):
    panel.plot(time, trace, linewidth=0.8)
    panel.set_title(title, loc="left")
panels[2].sharey(panels[1])
panels[2].set(xlabel="Time (s)", xlim=(time[0], time[-1]))
figure.savefig("foetal_ecg.png")
print("Wrote foetal_ecg.png")
