"""What the retailer sells, where, and its holidays."""

import datetime as dt

import polars as pl
from dateutil.easter import easter

RANGES = {
    "Bakery": ["sourdough", "bagels", "croissants", "rye-bread", "muffins"],
    "Dairy": ["whole-milk", "oat-milk", "cheddar", "yoghurt", "butter"],
    "Produce": ["apples", "bananas", "tomatoes", "spinach", "carrots"],
    "Drinks": ["cola", "lemonade", "mineral-water", "orange-juice", "iced-tea"],
    "Snacks": ["crisps", "popcorn", "almonds", "chocolate", "pretzels"],
    "Pantry": ["spaghetti", "rice", "olive-oil", "flour", "chickpeas"],
    "Frozen": ["ice-cream", "pizza", "peas", "fish-fingers", "berries"],
    "Meat": ["chicken", "sausages", "bacon", "mince", "ham"],
    "Household": ["detergent", "bin-bags", "sponges", "kitchen-roll", "batteries"],
    "Toiletries": ["shampoo", "toothpaste", "soap", "razors", "sun-cream"],
}
TOWNS = ["ashford", "bexley", "carlton", "dunmore", "elmwood", "fairview", "glendale", "harlow", "ivybridge", "kelso"]
REGIONS = ["North", "South", "East", "West", "Central"]

HOLIDAYS: dict[str, tuple[int, int, int | None, float]] = {
    "New Year's Day": (1, 1, None, 0.7),
    "Valentine's Day": (2, 14, None, 1.15),
    "Mother's Day": (5, 8, 6, 1.2),
    "Summer Holiday": (8, 25, 0, 0.85),
    "Halloween": (10, 31, None, 1.2),
    "Black Friday": (11, 23, 4, 1.4),
    "Christmas Eve": (12, 24, None, 1.7),
    "Christmas Day": (12, 25, None, 0.0),
}
"""Month, day, the weekday that it moves forward to (Monday is 0), and what it multiplies demand by."""
EASTER = {-3: ("Maundy Thursday", 1.2), -1: ("Easter Saturday", 1.4), 0: ("Easter Sunday", 0.0)}
"""By days from Easter Sunday, on which the chain is shut."""
LIFTS = {name: lift for name, (*_, lift) in HOLIDAYS.items()} | dict(EASTER.values())


def product_names(products: int) -> pl.DataFrame:
    """`sku`, `subcategory` and `category`. Categories take turns, so a small retailer has several."""
    turns = [(kinds[turn], category) for turn in range(5) for category, kinds in RANGES.items()]
    # A category of one product would make a poor hierarchy.
    categories = list(RANGES)[: max(2, products // 8)]
    turns = [turn for turn in turns if turn[1] in categories]
    rows = [turns[number % len(turns)] for number in range(products)]
    named = [(f"{kind}-{number:05}", kind, category) for number, (kind, category) in enumerate(rows, start=1)]
    return pl.DataFrame(named, schema=["sku", "subcategory", "category"], orient="row")


def store_names(stores: int) -> pl.DataFrame:
    """`store` and `region`."""
    regions = REGIONS[: max(2, stores // 3)]
    named = [(f"{TOWNS[place % len(TOWNS)]}-{place + 1:03}", regions[place % len(regions)]) for place in range(stores)]
    return pl.DataFrame(named, schema=["store", "region"], orient="row")


def holiday(date: dt.date) -> str | None:
    for name, (month, day, weekday, _) in HOLIDAYS.items():
        earliest = dt.date(date.year, month, day)
        if date == earliest + dt.timedelta(0 if weekday is None else (weekday - earliest.weekday()) % 7):
            return name
    return EASTER.get((date - easter(date.year)).days, (None,))[0]
