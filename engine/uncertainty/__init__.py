"""The distribution of demand: its moments, quantiles and probabilities."""
