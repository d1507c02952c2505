"""Fits the weights of `detailed/judging.py`, and prints them.

Usage: python -m scenewise_models.training.detailed

Each row of `core/graded_detailed.tsv` is a sentence about a validation picture, with its evidence and a
model's label: 1 if it could be published as it stands.
"""

import csv
from pathlib import Path

import torch

from scenewise_models.detailed.judging import Evidence
from scenewise_models.training.captions.calibration import logistic_regression

GRADED = Path(__file__).parent / "core" / "graded_detailed.tsv"


def fit() -> Evidence:
    with GRADED.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, dialect="excel-tab"))
    features = torch.tensor([[float(row[name]) for name in Evidence._fields] for row in rows])
    true = torch.tensor([float(row["publishable"]) for row in rows])
    return Evidence(*(round(weight, 2) for weight in logistic_regression(features, true).tolist()))


if __name__ == "__main__":
    print(fit())
