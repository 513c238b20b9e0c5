"""The forecast of a panel: calendar and driver effects, models, and their ensemble."""
