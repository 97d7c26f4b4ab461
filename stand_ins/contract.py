"""One contract as a PDF and as a Word file, with struck words, links, a form, a footnote and a comment."""

import io
import zipfile

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from stand_ins.containers import zip_file
from stand_ins.fonts import embedded_font
from stand_ins.pages import pdf

NOTE = "Working days are Monday to Friday."
REMARK = "The gate opens at seven. Ring twice and wait for the porter. Leave the crates under the roof of shed 14."
ADDRESS = "https://example.org/fees?year=2026"
# As a model reads it: with no strike, link or box, with the mark in LaTeX, and with what the field shows.
AS_READ = (
    "Agreement on carriage",
    "The carrier shall not be liable for late delivery. The fee is 900 750 for each month.",
    "Goods arrive within ten days $^{1}$ of the order, as our price list says.",
    "I agree to receive offers by email",
    "I have read the terms",
    "Remarks: The gate opens at seven. Ring twice and",
    f"1 {NOTE}",
)


class Line:
    """Draws piece after piece."""

    def __init__(self, canvas, y, font="LiberationSerif-Regular.ttf", size=12, x=72):
        self.canvas, self.x, self.y, self.font, self.size = canvas, x, y, embedded_font(font), size

    def add(self, text, *, line_at=None, raised=False, link=None):
        """`line_at` is a drawn line's height above the baseline, in sizes of the font. Returns its rectangle."""
        size, start = self.size * (0.65 if raised else 1), self.x
        self.canvas.setFont(self.font, size)
        self.canvas.drawString(start, self.y + 0.35 * self.size * raised, text)
        self.x += self.canvas.stringWidth(text, self.font, size)
        if line_at is not None:
            self.canvas.setLineWidth(0.6)
            self.canvas.line(start, self.y + line_at * size, self.x, self.y + line_at * size)
        rectangle = (start, self.y - 0.22 * size, self.x, self.y + 0.8 * size)
        if link:
            self.canvas.linkURL(link, rectangle)
        return rectangle


def _paint(canvas):
    Line(canvas, 710, size=18).add("Agreement on carriage")
    line = Line(canvas, 672)
    line.add("The carrier shall ")
    line.add("not", line_at=0.28)
    line.add(" be liable for ")
    line.add("late delivery", line_at=-0.12)
    line.add(". The fee is ")
    line.add("900", line_at=0.3)
    line.add(" 750 for each month.")
    line = Line(canvas, 640)
    line.add("Goods arrive within ten days")
    line.add("1", raised=True)
    line.add(" of the order, as our ")
    line.add("price list", link=ADDRESS)
    line.add(" says.")
    for name, y, text in (
        ("offers", 602, "I agree to receive offers by email"),
        ("terms", 578, "I have read the terms"),
    ):
        canvas.acroForm.checkbox(name=name, x=72, y=y - 2, size=12, checked=name == "terms", fillColor=None)
        Line(canvas, y, x=92).add(text)
    Line(canvas, 532).add("Remarks:")
    field = {"x": 125, "y": 526, "width": 200, "height": 18, "fontSize": 11, "borderWidth": 0, "maxlen": 500}
    canvas.acroForm.textfield(name="remarks", value=REMARK, fillColor=None, **field)
    line = Line(canvas, 76, size=9)
    line.add("1", raised=True)
    line.add(f" {NOTE}")


def as_pdf():
    return pdf(_paint)


def as_word():
    document = docx.Document()
    document.add_heading("Agreement on carriage", 1)
    first = document.add_paragraph("The carrier shall ")
    first.add_run("not").font.strike = True
    first.add_run(" be liable for ")
    first.add_run("late delivery").underline = True
    first.add_run(". The fee is ")
    first.add_run("900").font.double_strike = True
    document.add_comment(first.add_run(" 750 for each month."), "Agreed by phone on 4 May.", author="Reviewer")
    second, names = document.add_paragraph("Goods arrive within ten days"), nsdecls("w", "r")
    raised = '<w:rPr><w:vertAlign w:val="superscript"/></w:rPr>'
    second._p.append(parse_xml(f'<w:r {names}>{raised}<w:footnoteReference w:id="2"/></w:r>'))
    second.add_run(" of the order, as our ")
    link = document.part.relate_to(ADDRESS, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
    second._p.append(parse_xml(f'<w:hyperlink {names} r:id="{link}"><w:r><w:t>price list</w:t></w:r></w:hyperlink>'))
    second.add_run(" says.")
    for is_on, text in ((0, "I agree to receive offers by email"), (1, "I have read the terms")):
        box = f'<w:ffData><w:name w:val="box{is_on}"/><w:checkBox><w:default w:val="{is_on}"/></w:checkBox></w:ffData>'
        field = (
            f'<w:fldChar w:fldCharType="begin">{box}</w:fldChar>',
            "<w:instrText>FORMCHECKBOX</w:instrText>",
            '<w:fldChar w:fldCharType="end"/>',
        )
        paragraph = document.add_paragraph()
        paragraph._p.extend(parse_xml(f"<w:r {names}>{each}</w:r>") for each in field)
        paragraph.add_run(f" {text}")
    document.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    text = f'<w:r><w:rPr><w:sz w:val="18"/></w:rPr><w:t xml:space="preserve"> {NOTE}</w:t></w:r>'
    separators = "".join(
        f'<w:footnote w:type="{kind}" w:id="{number}"><w:p><w:r><w:{kind}/></w:r></w:p></w:footnote>'
        for number, kind in enumerate(("separator", "continuationSeparator"))
    )
    note = f'<w:footnote w:id="2"><w:p><w:r>{raised}<w:footnoteRef/></w:r>{text}</w:p></w:footnote>'
    parts["word/footnotes.xml"] = f"<w:footnotes {names}>{separators}{note}</w:footnotes>".encode()
    kind = "application/vnd.openxmlformats-officedocument.wordprocessingml.footnotes+xml"
    for name, end, entry in (
        ("[Content_Types].xml", "</Types>", f'<Override PartName="/word/footnotes.xml" ContentType="{kind}"/>'),
        (
            "word/_rels/document.xml.rels",
            "</Relationships>",
            f'<Relationship Id="notes" Type="{RELATIONSHIP_TYPE.FOOTNOTES}" Target="footnotes.xml"/>',
        ),
    ):
        parts[name] = parts[name].replace(end.encode(), (entry + end).encode())
    return zip_file(parts)
