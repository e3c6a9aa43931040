"""Prints the estimate and the interval of ppi_py for the rows of the test in crates/statistics/src/shares.rs."""

import numpy as np
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

LABELLED_COUNT = 333

rows = np.arange(3000)
probabilities = rows * 37 % 100 / 100
indicators = (rows * 37 % 100 + rows * 11 % 61 >= 70).astype(float)
arguments = indicators[:LABELLED_COUNT], probabilities[:LABELLED_COUNT], probabilities[LABELLED_COUNT:]
print(ppi_mean_pointestimate(*arguments), ppi_mean_ci(*arguments, alpha=0.05))
