"""One step an epoch against one step a row, at the same rate. The picture goes to batch_vs_online.png."""

import matplotlib.pyplot as plt
import numpy as np

from adaline import AdalineRegressor, plot

random = np.random.default_rng(0)
X = random.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 40)
y = X @ [2.0, -1.0] + random.normal(0, 0.5, len(X))

figure, (losses, *surfaces) = plt.subplots(1, 3, figsize=(12, 4.2), layout="constrained")
for solver, ax in zip(["batch", "online"], surfaces, strict=True):
    model = AdalineRegressor(solver, learning_rate=0.02, epochs=60, random_state=0, record_weights=True).fit(X, y)
    print(f"MSE after 60 epochs, {solver}: {np.mean((y - model.predict(X)) ** 2):.4f}")
    plot.loss_curve(model, label=solver, ax=losses)
    plot.descent_path(model, ax=ax).set_title(f"{solver.capitalize()}: a dot for each epoch")
losses.set_title("Online gets there first, and then jitters")
figure.savefig("batch_vs_online.png")
print("Wrote batch_vs_online.png")
