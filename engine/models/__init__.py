"""Forecasting models: one contract, one file per family."""

import warnings

# Nixtla's libraries import tqdm, which says this in a notebook without widgets. No progress bar of theirs is shown.
warnings.filterwarnings("ignore", message="IProgress not found")
