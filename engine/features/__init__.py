"""What the models see: calendar terms, and each series' history, prices and drivers at an origin."""
