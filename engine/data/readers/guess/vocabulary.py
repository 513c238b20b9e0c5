"""What a column's name suggests that it holds."""

import re
from typing import Literal

Meaning = Literal[
    "receipt", "other", "label", "price", "in_stock", "group", "date", "units", "sales", "place", "product", "series"
]

# A name has the first meaning with a word or phrase in it: "product category" is a group, and "unit price" a price.
WORDS: dict[Meaning, str] = {
    "in_stock": "in stock, instock, available, availability",
    "other": "cost, margin, profit, tax, vat, discount, forecast, on hand, inventory, stock level, stock qty, "
    "stock quantity, returned, returns, lead time, promo, promotion, onpromotion, base price, list price, "
    "total price, day of, weekday, customers, index",
    "price": "price, preis, prix, precio, preço, preco, prezzo, prijs",
    "receipt": "receipt, invoice no, invoice number, invoice id, transaction id, transaction no, transaction number, "
    "order id, order no, order number, ticket, basket, customer, cashier, payment, bon",
    "label": "description, desc, name, title, bezeichnung",
    "group": "category, cat, subcategory, department, dept, group, family, class, brand, division, segment, "
    "manufacturer, supplier, region, state, city, country, zone, channel, type, format, warengruppe",
    "date": "date, ds, day, week, month, period, timestamp, datetime, datum, fecha, data, dia, jour, tag, woche, monat",
    "units": "units, qty, quantity, demand, sold, volume, pieces, y, target, menge, anzahl, absatz, stück, cantidad, "
    "unidades, quantité, quantite, quantidade, quantità, aantal",
    "sales": "sales, sale, value, amount, revenue, count, orders, umsatz, ventas, ventes, venda, vendas",
    "place": "store, shop, site, branch, location, warehouse, outlet, depot, filiale, tienda, loja, magasin, winkel",
    "product": "sku, item, product, article, upc, ean, gtin, barcode, plu, part, material, stock code, stockcode, "
    "artikel, artikelnummer, produkt, producto, produto, produit, articulo, artículo",
    "series": "unique id, series",
}
WHOLE_NAMES: dict[str, Meaning] = {
    "id": "series",
    "stock": "other",
    "time": "other",
    "year": "other",
    "invoice": "receipt",
    "transaction": "receipt",
    "order": "receipt",
}
PHRASES = {meaning: words.split(", ") for meaning, words in WORDS.items()}
KNOWN = frozenset(phrase.replace(" ", gap) for phrases in PHRASES.values() for phrase in phrases for gap in " _")


def words(column: str) -> str:
    """`StockCode` and `stock_code` are both "stock code"."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))).casefold()


def meanings(column: str) -> list[Meaning]:
    """The likeliest first."""
    name = words(column)
    if name in WHOLE_NAMES:
        return [WHOLE_NAMES[name]]
    return [meaning for meaning, phrases in PHRASES.items() if any(f" {phrase} " in f" {name} " for phrase in phrases)]
