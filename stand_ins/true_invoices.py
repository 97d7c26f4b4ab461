"""The public invoices with their true values for the `invoice` schema, and wrong answers made from those."""

import copy
import json
import re
from xml.etree import ElementTree

import jsonpointer

from ocr_worker.model.pointers import ISO_DATE, leaves

SCANS = (
    "auto_repair_shop",
    "classic_industrial",
    "colorful_saas",
    "complex_erp_table",
    "medical_bill",
    "modern_banner",
)
# Where each value stands in CII and in UBL, so that the product's reading of the XML is held against another.
_TOTALS = ".//{*}SpecifiedTradeSettlementHeaderMonetarySummation/{*}", "{*}LegalMonetaryTotal/{*}"
_PATHS = {
    "invoice_number": ("{*}ExchangedDocument/{*}ID", "{*}ID"),
    "date": ("{*}ExchangedDocument/{*}IssueDateTime/*", "{*}IssueDate"),
    "due_date": (".//{*}DueDateDateTime/*", "{*}DueDate"),
    "seller": (".//{*}SellerTradeParty/{*}Name", "{*}AccountingSupplierParty//{*}RegistrationName"),
    "buyer": (".//{*}BuyerTradeParty/{*}Name", "{*}AccountingCustomerParty//{*}RegistrationName"),
    "currency": (".//{*}InvoiceCurrencyCode", "{*}DocumentCurrencyCode"),
    "net": (f"{_TOTALS[0]}TaxBasisTotalAmount", f"{_TOTALS[1]}TaxExclusiveAmount"),
    "vat": (f"{_TOTALS[0]}TaxTotalAmount", "{*}TaxTotal/{*}TaxAmount"),
    "total": (f"{_TOTALS[0]}GrandTotalAmount", f"{_TOTALS[1]}TaxInclusiveAmount"),
    "amount_due": (f"{_TOTALS[0]}DuePayableAmount", f"{_TOTALS[1]}PayableAmount"),
}
_LINE_AMOUNTS = (
    ".//{*}SpecifiedTradeSettlementLineMonetarySummation/{*}LineTotalAmount",
    "*/{*}Item/../{*}LineExtensionAmount",
)


def values_of_a_scan(shared, name):
    labels = json.loads((shared / f"invoices/scans/{name}_en.json").read_text())

    def value(*steps):
        found = labels
        for step in steps:
            found = found.get(step, {})
        own = found.get("value")
        return "-".join(own.split("/")[::-1]) if found.get("type") == "date" else own

    columns = {
        "description": "item_name",
        "quantity": "quantity",
        "price": "unit_price",
        "discount_percent": "discount",
        "amount": "total_price",
    }
    deductions = (value(each) for each in ("insurance_payment", "insurance_adjustments"))
    return {
        "invoice_number": value("invoice_number"),
        "date": value("invoice_date"),
        "due_date": value("due_date"),
        "seller": value("sender", "sender_name"),
        "buyer": value("receiver", "receiver_name"),
        "currency": value("currency"),
        "items": [{ours: each.get(theirs) for ours, theirs in columns.items()} for each in labels["items"]],
        # They are printed with a minus.
        "discounts": [{"amount": -each} for each in deductions if each],
        "net": value("pretax_amount"),
        "vat": value("total_tax_amount"),
        "total": value("total_amount"),
    }


def main_values_of_xml(xml):
    """With the amount of each line under "amounts"."""
    root = ElementTree.fromstring(xml)
    is_ubl, values = "CrossIndustryInvoice" not in root.tag, {}
    for name, paths in _PATHS.items():
        text = " ".join(root.findtext(paths[is_ubl], "").split()) or None
        if text and name.endswith("date"):
            text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
        values[name] = float(text) if text and name in ("net", "vat", "total", "amount_due") else text
    return values | {"amounts": [float(each.text) for each in root.findall(_LINE_AMOUNTS[is_ubl])]}


def main_values_of(data):
    return {name: data[name] for name in _PATHS} | {"amounts": [each["amount"] for each in data["items"]]}


def wrong_answers(answers, chance):
    """Each with the kind of its one fault. `answers` has one for each page."""
    values = {at: each for at, each in leaves(answers) if _kind(at, each) and each}
    for pointer, value in values.items():
        others = [each for at, each in values.items() if _kind(at, each) == _kind(pointer, value) and each != value]
        for fault, wrong in (
            ("missing", None),
            ("a digit", _with_a_wrong_digit(value, chance)),
            ("another", others and chance.choice(others)),
        ):
            if wrong != []:
                yield fault, pointer, jsonpointer.set_pointer(answers, pointer, wrong, inplace=False)
    for page, name, rows in (
        (page, *each) for page, answer in enumerate(answers) for each in answer.items() if isinstance(each[1], list)
    ):
        for index, row in enumerate(rows):
            for fault, instead in (("a row is missing", []), ("a row is doubled", [row, row])):
                (wrong := copy.deepcopy(answers))[page][name][index : index + 1] = instead
                yield fault, f"/{page}/{name}/{index}", wrong


def _kind(pointer, value):
    if isinstance(value, str):
        return "date" if ISO_DATE.fullmatch(value) else "number" if pointer.endswith(("_number", "/account")) else ""
    return "amount" if type(value) in (int, float) else ""


def _with_a_wrong_digit(value, chance):
    if isinstance(value, str) and ISO_DATE.fullmatch(value):
        return f"{value[:8]}{int(value[8:]) % 28 + 1:02}"
    text = value if isinstance(value, str) else f"{value:.2f}".removesuffix(".00")
    at = chance.choice([index for index, each in enumerate(text) if each.isdigit()])
    wrong = text[:at] + chance.choice("123456789".replace(text[at], "")) + text[at + 1 :]
    return wrong if isinstance(value, str) else float(wrong)
