"""The values of an invoice as a UBL e-invoice, bare or inside a PDF."""

import base64
import io
from xml.sax.saxutils import escape

import pypdfium2 as pdfium

_UBL = "urn:oasis:names:specification:ubl:schema:xsd:"


def ubl(values, carried=(), prologue=""):
    """`carried` has the name and the content of each file in it."""

    def amounts(**named):
        return "".join(f'<b:{name} currencyID="EUR">{value}</b:{name}>' for name, value in named.items())

    def party(role, name):
        entity = f"<a:PartyLegalEntity><b:RegistrationName>{escape(name)}</b:RegistrationName></a:PartyLegalEntity>"
        return f"<a:Accounting{role}Party><a:Party>{entity}</a:Party></a:Accounting{role}Party>"

    parts = [
        f"<b:ID>{values['invoice_number']}</b:ID><b:IssueDate>{values['date']}</b:IssueDate>",
        f"<b:DueDate>{values['due_date']}</b:DueDate><b:InvoiceTypeCode>380</b:InvoiceTypeCode>",
        "<b:DocumentCurrencyCode>EUR</b:DocumentCurrencyCode>",
        *(
            f"<a:AdditionalDocumentReference><b:ID>1</b:ID><a:Attachment>"
            f'<b:EmbeddedDocumentBinaryObject filename="{name}">{base64.b64encode(content).decode()}'
            "</b:EmbeddedDocumentBinaryObject></a:Attachment></a:AdditionalDocumentReference>"
            for name, content in carried
        ),
        party("Supplier", values["seller"]),
        party("Customer", values["buyer"]),
        f"<a:TaxTotal>{amounts(TaxAmount=values['vat'])}</a:TaxTotal><a:LegalMonetaryTotal>",
        amounts(
            TaxExclusiveAmount=values["net"],
            TaxInclusiveAmount=values["total"],
            PrepaidAmount=0,
            PayableAmount=values["total"],
        ),
        "</a:LegalMonetaryTotal>",
        *(
            f"<a:InvoiceLine><b:InvoicedQuantity>{each['quantity']}</b:InvoicedQuantity>"
            f"{amounts(LineExtensionAmount=each['amount'])}<a:Item><b:Name>{escape(each['description'])}</b:Name></a:Item>"
            f"<a:Price>{amounts(PriceAmount=each['price'])}</a:Price></a:InvoiceLine>"
            for each in values["items"]
        ),
    ]
    names = (
        f'xmlns="{_UBL}Invoice-2" xmlns:a="{_UBL}CommonAggregateComponents-2" xmlns:b="{_UBL}CommonBasicComponents-2"'
    )
    return f"{prologue}<Invoice {names}>{''.join(parts)}</Invoice>".encode()


def with_xml(content, xml):
    (document := pdfium.PdfDocument(content)).new_attachment("factur-x.xml").set_data(xml)
    document.save(file := io.BytesIO())
    return file.getvalue()
