"""The distribution of demand, its calibration and its sample paths."""
