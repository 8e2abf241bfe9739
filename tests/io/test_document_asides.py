"""What a document holds beside its running text: form controls, stamps, paperclips, margins and coded passages."""

import binascii
import io
import os
import struct

import pytest
import xlwt
from document_samples import OFFICE, mail, read, saved, typed_pdf, unzipped, word, written, zipped

from seuil.errors import WarningLog
from seuil.io.document_text import first_release_text
from seuil.io.documents import Documents, document_table
from seuil.io.extraction import binary_office
from seuil.io.table import ReadOptions


def annotated_pdf(annotations, *objects):
    """A page that says `cover`, with annotations that refer to further objects, numbered from 90."""
    content = typed_pdf("cover").replace(b"/Contents", b"/Annots [%s] /Contents" % annotations)
    more = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, start=90))
    return content[: content.rindex(b"\nxref")] + b"\n" + more + b"trailer << /Root 1 0 R >>\n%%EOF"


def stream(content, entries=b""):
    return b"<< %s /Length %d >>\nstream\n%s\nendstream" % (entries, len(content), content)


STAMP = b"<< /Subtype /Stamp /Rect [50 100 550 600] /AP << /N 90 0 R >> >>"
PAPERCLIP = b"<< /Subtype /FileAttachment /Rect [9 9 29 29] /FS << /F (in.txt) /EF << /F 91 0 R >> >> >>"


def test_a_pdf_is_read_once_with_its_stamps_paperclips_and_fields(tmp_path):
    font = b"/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    stamp = stream(b"BT /F 12 Tf 9 99 Td (stamped) Tj ET", b"/Subtype /Form /BBox [0 0 500 500] " + font)
    field = b"<< /Subtype /Widget /Rect [9 39 99 59] /T (why) /FT /Tx /V (entered) >>"
    content = annotated_pdf(STAMP + PAPERCLIP * 2 + field, stamp, stream(b"clipped"))
    content = content.replace(b"/Pages 2 0 R", b"/Pages 2 0 R /AcroForm << /Fields [] >>")
    assert read(tmp_path, "a.pdf", content) == ("cover stamped entered clipped", None)
    assert first_release_text(tmp_path / "a.pdf") == "cover"


def test_a_paperclip_without_its_file_is_named(tmp_path):
    assert "(in.txt: it is damaged" in read(tmp_path, "a.pdf", annotated_pdf(PAPERCLIP))[1]


def test_a_scan_that_is_stamped_on_a_page_is_named(tmp_path):
    form = b"/Subtype /Form /BBox [0 0 500 500] /Resources << /XObject << /I 91 0 R >> >>"
    image = b"/Subtype /Image /Width 900 /Height 900 /ColorSpace /DeviceRGB /BitsPerComponent 8 /Filter /DCTDecode"
    objects = stream(b"500 0 0 500 0 0 cm /I Do", form), stream(saved(written((900, 900), 30)), image)
    assert "--ocr" in read(tmp_path, "a.pdf", annotated_pdf(STAMP, *objects))[1]


@pytest.mark.parametrize(("chosen", "entry"), [(1, "impayé"), (None, "choose")])
def test_a_drop_down_list_gives_the_entry_that_it_shows(tmp_path, monkeypatch, chosen, entry):
    monkeypatch.setenv("SEUIL_CACHE", "off")  # the bytes of the last file are the same in each case
    entries = "choose", "impayé", "other"
    parts = unzipped(word("why"))
    items = f'<w:result w:val="{chosen}"/>' if chosen else ""
    items += "".join(f'<w:listEntry w:val="{own}"/>' for own in entries)
    control = f"</w:t><w:fldChar><w:ffData><w:ddList>{items}</w:ddList></w:ffData></w:fldChar>"
    parts["word/document.xml"] = parts["word/document.xml"].replace(b"</w:t>", control.encode())
    assert read(tmp_path, "a.docx", zipped(parts)) == (f"why {entry}", None)

    items = "".join(f'<param name="Dropdown_ListEntry" value="{own}"/>' for own in entries)
    items += f'<param name="Dropdown_Selected" value="{chosen}"/>' if chosen else ""
    parts = unzipped((OFFICE / "pasted.odt").read_bytes()) | {
        "content.xml": f"<p>why<fieldmark>{items}</fieldmark></p>"
    }
    assert read(tmp_path, "a.odt", zipped(parts)) == (f"why {entry}", None)

    field = rb"{\fftype2\ffres%d\ffdefres0{\*\ffl choose}{\*\ffl impay\'e9}{\*\ffl other}}" % (chosen or 25)
    rtf = rb"{\rtf1\ansi why{\field{\*\fldinst FORMDROPDOWN {\*\formfield%s}}{\fldrslt }}}" % field
    assert read(tmp_path, "a.rtf", rtf) == (f"why {entry}", None)

    data = b"\x44" + bytes(63) + b"\xff" * 4 + struct.pack("<H30xHHH", 2 | (chosen or 25) << 2, 0xFFFF, 3, 0)
    data += b"".join(struct.pack("<H", len(own)) + own.encode("utf-16-le") for own in entries)
    monkeypatch.setattr(binary_office, "_stream", lambda *_: data)
    assert read(tmp_path, "a.doc", (OFFICE / "pasted.doc").read_bytes())[0] == f"see below {entry}"


def test_the_controls_of_libreoffice_give_what_was_entered(tmp_path):
    form = """<textarea current-value="typed" value="default"/><hidden value="x"/>
        <listbox><option label="no"/><option label="chosen" current-selected="true"/></listbox>
        <checkbox label="ticked" current-state="checked"/><checkbox label="clear"/>"""
    body = f"<text><forms><form>{form}</form></forms><p>body</p></text>"
    parts = unzipped((OFFICE / "pasted.odt").read_bytes()) | {"content.xml": body}
    assert read(tmp_path, "a.odt", zipped(parts)) == ("typed chosen ticked body", None)


def test_a_page_gives_its_inputs_and_frames_but_not_to_the_first_release(tmp_path):
    page = b"""<p>body</p><input value="typed"><input type=hidden value=x><input type=password value=x>
        <input type=radio value=no><input type=radio value=chosen checked><iframe srcdoc="<p>framed</p>"></iframe>"""
    assert read(tmp_path, "a.html", page) == ("body typed chosen framed", None)
    assert first_release_text(tmp_path / "a.html") == "body"
    assert read(tmp_path, "a.eml", b"Content-Type: text/html\n\n" + page) == ("body typed chosen framed", None)


def test_attached_xml_gives_all_its_values(tmp_path):
    xml = b'<?xml version="1.0"?><a xmlns="urn:x" label="one"><style>two</style><b><![CDATA[three]]></b><b>four</b></a>'
    assert read(tmp_path, "a.eml", mail(files={"a.xml": xml}).as_bytes())[0].endswith("attached one two three four")


def test_an_old_workbook_gives_its_header_and_footer(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    sheet.write(0, 0, "cell")
    sheet.header_str, sheet.footer_str = b'&C&"Arial,Bold"&12head', b"&Lfoot&R&P"
    book.save(content := io.BytesIO())
    assert read(tmp_path, "a.xls", content.getvalue()) == ("S cell head foot", None)


def test_an_old_workbook_gives_its_text_boxes_and_not_its_comments_again(monkeypatch):
    records = []
    for kind, text in ((6, b"box"), (0x19, b"note")):
        records += [(0x5D, struct.pack("<4xH", kind)), (0x1B6, struct.pack("<10xH", len(text)))]
        records += [(0x3C, b"\0" + text), (0x3C, b"\0formats")]
    data = b"".join(struct.pack("<HH", kind, len(record)) + record for kind, record in records)
    monkeypatch.setattr(binary_office, "_stream", lambda *_: data)
    assert list(binary_office.sheet_margins_and_boxes(b"")) == ["box"]


def test_a_sheet_of_libreoffice_gives_the_margins_that_it_shows(tmp_path):
    body = '<office:spreadsheet xmlns:office="o"><style master-page-name="A"/><p>cell</p></office:spreadsheet>'
    styles = """<styles><master-page name="A"><header><p>head</p></header><footer display="false"><p>off</p></footer>
        </master-page><master-page name="B"><header><p>unused</p></header></master-page></styles>"""
    parts = unzipped((OFFICE / "book.ods").read_bytes()) | {"content.xml": body, "styles.xml": styles}
    assert read(tmp_path, "a.ods", zipped(parts)) == ("cell head", None)


def test_a_uuencoded_file_is_an_attachment(tmp_path):
    file = typed_pdf("inside")
    lines = b"".join(binascii.b2a_uu(file[start : start + 45]) for start in range(0, len(file), 45))
    start = b"Subject: note\n\nbefore\nbegin 644 in.pdf\n" + lines
    assert read(tmp_path, "a.eml", start + b"`\nend\nafter") == ("note before after inside", None)
    assert read(tmp_path, "a.eml", start) == ("note before", "partly read (in.pdf: its end is missing)")


def test_a_passage_encrypted_with_pgp_is_named(tmp_path):
    body = "before\n-----BEGIN PGP MESSAGE-----\n\nhQEMA\n-----END PGP MESSAGE-----\nafter"
    text, problem = read(tmp_path, "a.eml", mail(body).as_bytes())
    assert (text, "encrypted with PGP" in problem) == ("note before after", True)


def test_files_whose_names_are_not_utf_8_are_read_and_told_apart(tmp_path):
    for name, text in ((b"caf\xe8.txt", "grave"), (b"caf\xe9.txt", "acute")):
        (tmp_path / os.fsdecode(name)).write_text(text)
    opened = Documents("path", "text").open(document_table(tmp_path, ReadOptions(), WarningLog()))
    assert opened.table["text"].to_list() == ["grave", "acute"]
    assert opened.paths[1].endswith(r"caf\xe9.txt")


def test_a_file_without_an_extension_is_refused_for_its_name(tmp_path):
    assert "its name does not end in the extension" in read(tmp_path, "letter", typed_pdf("words"))[1]
