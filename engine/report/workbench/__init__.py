"""The planners' workbench: a Dash app over a folder of runs. What it shows and saves is `engine.report.planning`'s."""
