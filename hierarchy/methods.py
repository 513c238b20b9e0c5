"""The names of the reconciliation methods. Importing this module loads nothing heavy."""

from typing import Literal, get_args

Method = Literal[
    "auto",
    "bottom_up",
    "top_down",
    "top_down_history",
    "middle_out",
    "middle_out_history",
    "mint_ols",
    "mint_struct",
    "mint_var",
    "mint_shrink",
    "mint_cov",
    "erm",
]

LEARN_FROM_ERRORS: tuple[Method, ...] = ("mint_var", "mint_shrink", "mint_cov", "erm")
"""The others give the same forecast with or without hindcasts."""

METHODS: tuple[Method, ...] = get_args(Method)
