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

METHODS: tuple[Method, ...] = get_args(Method)
