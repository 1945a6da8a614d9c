"""A stream whose law changes halfway, and a neuron that follows. The picture goes to drift.png."""

import matplotlib.pyplot as plt
import numpy as np

from adaline import AdalineRegressor, plot

random = np.random.default_rng(0)
model = AdalineRegressor(solver="online", record_weights=True)
for law in ([2.0, -1.0, 0.5], [-1.0, 1.5, 0.5]):
    for _ in range(100):
        X = random.normal(size=(10, 3))
        model.partial_fit(X, X @ law + random.normal(0, 0.2, len(X)))
    print(f"True weights {law}, learnt {model.coef_.round(2).tolist()}")

figure, (losses, weights) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
plot.loss_curve(model, ax=losses).set_title("The error jumps, and falls again")
plot.weight_history(model, ax=weights).set_title("The weights follow")
figure.savefig("drift.png")
print("Wrote drift.png")
