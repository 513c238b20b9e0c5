"""The order policy, rolled forward under uncertain demand."""
