"""The seasonal index: how the weekday, the time of year, trend and events move demand."""
