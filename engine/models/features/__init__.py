"""What the models see: each series' history, prices and drivers at an origin."""
