"""Prints scikit-learn's objectives for the problem in crates/models/src/linear/tests.rs."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC


def noise(i, j):
    """Pseudo-random numbers in [0, 1) that the Rust test can reproduce exactly."""
    return (i * 7919 + j * 104_729 + i * j * 31) % 1009 / 1009


i, j = np.mgrid[:300, :20]
x = np.where(noise(j, i) < 0.33, noise(i, j) * (1 + j % 4), 0)
for labels in (2, 4):
    y = np.minimum(((x[:, 0] + x[:, 1] + x[:, 5] + noise(i[:, 0], 99)) * 1.5).astype(int), labels - 1)
    for c in (0.01, 1.0, 30.0):
        model = LogisticRegression(C=c, tol=1e-10, max_iter=100_000).fit(x, y)
        loss = log_loss(y, model.predict_proba(x), normalize=False)
        print(f"(Loss::Logistic, {labels}, {c}, {(model.coef_**2).sum() / 2 + c * loss:.6f}),")
        # liblinear regularises the intercept. A large `intercept_scaling` makes that negligible.
        model = LinearSVC(C=c, dual=False, tol=1e-12, max_iter=100_000, intercept_scaling=300).fit(x, y)
        signs = 2 * (y[:, None] == (np.arange(labels) if labels > 2 else 1)) - 1
        loss = (np.maximum(0, 1 - signs * model.decision_function(x).reshape(300, -1)) ** 2).sum()
        print(f"(Loss::SquaredHinge, {labels}, {c}, {(model.coef_**2).sum() / 2 + c * loss:.6f}),")

# The ill-conditioned problem, with more columns than rows. liblinear does not converge on it, so Newton's method
# solves it exactly: the squared hinge loss is quadratic for a fixed set of rows inside the margin.
i, j = np.mgrid[:200, :400]
x = (noise(j, i % 190) < 0.6 / np.maximum(j, 1) ** 0.7).astype(float)
x[:, 0] = 1000 * noise(i[:, 0], 0)
x = np.column_stack([x, np.ones(200)])
y = (3 * noise(i[:, 0], 99)).astype(int)
penalty = np.diag([1.0] * 400 + [0.0])
for c in (10.0, 1000.0):
    total = 0.0
    for label in range(3):
        signs = 2 * (y == label) - 1
        w = np.zeros(401)
        for _ in range(300):
            inside = signs * (x @ w) < 1
            target = np.linalg.solve(penalty + 2 * c * x[inside].T @ x[inside], 2 * c * x[inside].T @ signs[inside])
            steps = [w + 0.5**k * (target - w) for k in range(30)]
            objectives = [v @ penalty @ v / 2 + c * (np.maximum(0, 1 - signs * (x @ v)) ** 2).sum() for v in steps]
            w = steps[int(np.argmin(objectives))]
        total += min(objectives)
    print(f"({c}, {total:.6f}),")
