"""What a column's name suggests that it holds."""

import re
from functools import lru_cache
from typing import Literal

from engine.job.data import plain_name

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
    "order id, order no, order number, order line, order ref, invoice ref, "
    "ticket, basket, customer, cashier, payment, bon",
    "label": "description, desc, name, title, bezeichnung",
    "group": "category, cat, subcategory, department, dept, group, family, class, brand, division, segment, "
    "product line, manufacturer, supplier, region, state, city, country, zone, channel, type, format, warengruppe",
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
KNOWN = frozenset(plain_name(phrase) for phrases in PHRASES.values() for phrase in phrases)
PERSONAL_WORDS = (
    "address, street, addr, zip, postcode, postal, email, e mail, phone, telephone, mobile, fax, billing, shipping, "
    "ship to, bill to, customer, client, buyer, shopper, member, loyalty, user, username, patient, employee, cashier, "
    "contact, recipient, first name, last name, full name, surname, birth, dob, gender, iban, card number, card no, "
    "ip, ssn, passport, notes, comment, comments, kunde, adresse, anschrift, strasse, plz, telefon, vorname, nachname, "
    "cliente, dirección, direccion, correo, teléfono, telefono, endereço, indirizzo, klant, adres"
)
PERSONAL = PERSONAL_WORDS.split(", ")
_JOINED = {word for phrases in (*PHRASES.values(), PERSONAL) for phrase in phrases for word in phrase.split()}
_JOINED |= {"ordered", "shipped", "invoiced", "code", "num", "nbr", "each", "unit", "net", "gross", "key"}


@lru_cache(maxsize=2**15)
def words(column: str) -> str:
    """`StockCode`, `stock_code` and `STOCKCODE` are all "stock code"."""
    found = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))
    return " ".join(_parted(word.casefold()[:40]) or word.casefold() for word in found)


@lru_cache(maxsize=2**15)
def _parted(word: str) -> str | None:
    """With spaces put in, if it is made of known words and nothing else."""
    if word in _JOINED and (len(word) > 2 or word in ("id", "no")):
        return word
    parts = ((word[:end], _parted(word[end:])) for end in range(len(word) - 2, 2, -1) if word[:end] in _JOINED)
    return next((f"{first} {rest}" for first, rest in parts if rest), None)


def meanings(column: str) -> list[Meaning]:
    """The likeliest first."""
    name = words(column)
    if name in WHOLE_NAMES:
        return [WHOLE_NAMES[name]]
    return [meaning for meaning, phrases in PHRASES.items() if any(f" {phrase} " in f" {name} " for phrase in phrases)]
