"""Each part of a document is read once, or named."""

import base64
import io
from email.message import EmailMessage

import docx
import pypdfium2
import pytest
from document_samples import OFFICE, mail, pdf_of, read, saved, scanned, typed_pdf, unzipped, word, zipped
from PIL import Image, ImageDraw

from seuil.io import limits

LETTER = "Échéance cœur счёт link box left right header footer footnote comment"
WORDS = {"letter": LETTER, "slides": "Échéance cœur spoken grouped", "book": "Échéance 42 cœur"}
OFFICE_FILES = sorted(path.name for path in OFFICE.iterdir() if path.stem in WORDS)
SCAN = scanned("Veuillez régler la facture échue avant la fin du mois, faute de quoi le contrat sera résilié. " * 4)


def logo(size):
    image = Image.new("RGB", size, "white")
    ImageDraw.Draw(image).text((10, 10), "ACME", "navy", font_size=40)
    return saved(image, "PNG")


@pytest.mark.parametrize("name", OFFICE_FILES)
def test_each_part_of_an_office_file_is_read_once_alone_or_attached(tmp_path, name):
    content, wanted = (OFFICE / name).read_bytes(), WORDS[name.partition(".")[0]].split()
    text, problem = read(tmp_path, name, content)
    found = [word for word in text.split() if word in wanted or not name.startswith("book")]
    assert (sorted(found), problem) == (sorted(wanted), None)
    assert read(tmp_path, "m.eml", mail(files={name: content}).as_bytes()) == (f"note see attached {text}", None)


@pytest.mark.parametrize("name", [*OFFICE_FILES, "mail.msg"])
def test_half_an_office_file_is_never_taken_for_the_whole(tmp_path, name):
    content = (OFFICE / name).read_bytes()
    assert read(tmp_path, name, content[: len(content) // 2])[1] is not None


@pytest.mark.parametrize("name", ["letter.rtf", "letter.docx", "letter.odt"])
def test_a_file_that_is_misnamed_doc_is_read_as_what_it_is(tmp_path, name):
    content = (OFFICE / name).read_bytes()
    assert read(tmp_path, "a.doc", content) == read(tmp_path, name, content)


def test_an_outlook_message_is_read_with_what_it_forwards(tmp_path):
    text, problem = read(tmp_path, "a.msg", (OFFICE / "mail.msg").read_bytes())
    assert text == "Échéance счёт forwarded attached"
    assert "cut.pdf: it is damaged" in problem


def test_a_strict_docx_reads_as_the_usual_kind(tmp_path):
    usual, strict = (OFFICE / "letter.docx").read_bytes(), {}
    for name, part in unzipped(usual).items():
        for space in (b"wordprocessingml/%smain", b"officeDocument/%srelationships", b"drawingml/%smain"):
            old, new = b"schemas.openxmlformats.org/" + space % b"2006/", b"purl.oclc.org/ooxml/" + space % b""
            part = part.replace(old, new)
        strict[name] = part
    assert b"purl.oclc.org/ooxml/officeDocument/relationships/officeDocument" in strict["_rels/.rels"]
    assert read(tmp_path, "strict.docx", zipped(strict)) == (read(tmp_path, "usual.docx", usual)[0], None)


def test_a_word_file_is_read_with_what_it_imports_and_embeds(tmp_path):
    linked = [("aFChunk", "chunk.html", b"<p>imported</p>"), ("package", "embeddings/in.docx", word("embedded"))]
    assert read(tmp_path, "a.docx", word("body", linked)) == ("body imported embedded", None)


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("letter.docx", "word/embeddings/oleObject1.bin"),
        ("slides.pptx", "ppt/embeddings/oleObject1.bin"),
        ("book.xlsx", "xl/embeddings/oleObject1.bin"),
        ("letter.odt", "Object 1"),
    ],
)
def test_a_file_behind_an_icon_is_named_as_unread(tmp_path, name, place):
    parts = unzipped((OFFICE / name).read_bytes()) | {place: (OFFICE / "object.bin").read_bytes()}
    assert "partly read (it has an embedded file" in read(tmp_path, name, zipped(parts))[1]


@pytest.mark.parametrize(
    ("label", "codec", "words"),
    [
        ("windows-1251", "cp1251", "счёт на оплату"),
        ("iso-8859-1", "cp1252", "cœur à 5 €"),
        ("iso-8859-8-i", "iso-8859-8", "חשבונית"),
        ("windows-874", "cp874", "ใบแจ้งหนี้"),
        ("ks_c_5601-1987", "cp949", "청구서"),
        ("x-sjis", "cp932", "請求書"),
        ("iso-2022-jp", "iso-2022-jp", "請求書"),
        ("gb2312", "gbk", "发票"),
        ("cp850", "cp850", "échéance"),
        ("utf-7", "utf-7", "échéance"),
        ("unknown-8bit", "utf-8", "échéance"),
    ],
)
def test_a_declared_charset_is_followed(tmp_path, label, codec, words):
    for name, start in {
        "a.html": f'<meta charset="{label}"><p>',
        "b.html": f'<meta http-equiv="Content-Type" content="text/html; charset={label}"><p>',
        "c.eml": f"Content-Type: text/plain; charset={label}\n\n",
        "d.eml": f"Content-Type: text/html; charset={label}\n\n<meta charset=koi8-r>",
        "e.eml": f"Content-Type: text/html\n\n<meta charset={label}>",
        "f.eml": f"Content-Type: text/plain; charset={label}; name=a.txt\n\n",
    }.items():
        assert read(tmp_path, name, start.encode() + words.encode(codec)) == (words, None), name
    subject = b"Subject: Re:\n =?%s?B?%s?=\n 2025\n\n" % (label.encode(), base64.b64encode(words.encode(codec)))
    assert read(tmp_path, "g.eml", subject) == (f"Re: {words} 2025", None)


@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
def test_a_subject_that_declares_nothing_is_read_as_plain_text(tmp_path, codec):
    assert read(tmp_path, "a.eml", "Subject: Échéance à régler\n\n".encode(codec)) == ("Échéance à régler", None)


def test_text_that_is_not_in_its_declared_charset_is_partly_read(tmp_path):
    start = b"Content-Type: text/plain; charset=utf-8\n\n"
    assert "charset" in read(tmp_path, "a.eml", start + "échéance dépassée".encode("cp1252"))[1]
    assert read(tmp_path, "a.eml", start + b"a single stray byte \xa0" + b"word " * 50)[1] is None


@pytest.mark.parametrize(
    ("plain", "text"),
    [("", "invoice overdue"), ("invoice overdue", "invoice overdue"), ("Use HTML", "Use HTML invoice overdue")],
)
def test_the_forms_of_a_body_are_neither_lost_nor_doubled(tmp_path, plain, text):
    message = mail(plain)
    message.add_alternative("<p>invoice <b>overdue</b></p>", subtype="html")
    assert read(tmp_path, "a.eml", message.as_bytes()) == (f"note {text}", None)


def test_a_body_that_an_attachment_splits_is_read_to_its_end(tmp_path):
    message = mail("before", {"a.txt": b"attached"})
    message.add_attachment("after", disposition="inline")
    assert read(tmp_path, "a.eml", message.as_bytes()) == ("note before after attached", None)


def test_a_forwarded_mail_is_read_once_and_its_gaps_are_named(tmp_path):
    outer = mail("fyi", {"all.zip": zipped({"b.txt": "zipped", "c.dwg": b"\0\1"})})
    outer.add_attachment(mail("inner", {"a.pdf": typed_pdf("deep")}, subject="earlier"), filename="old.eml")
    text, problem = read(tmp_path, "a.eml", outer.as_bytes())
    assert text == "note fyi zipped earlier inner deep"
    assert problem.startswith("partly read (all.zip > c.dwg: its format")


def test_a_mail_that_is_cut_short_is_partly_read(tmp_path):
    assert "end is missing" in read(tmp_path, "a.eml", mail(files={"a.txt": b"word " * 99}).as_bytes()[:-200])[1]


def test_logos_and_signatures_leave_a_mail_whole(tmp_path):
    message = EmailMessage()
    message.set_content('<p>invoice overdue</p><img src="cid:a" width="120"><img src="cid:b">', subtype="html")
    message.add_related(logo((1200, 900)), "image", "png", cid="<a>")
    message.add_related(logo((900, 200)), "image", "png", cid="<b>")
    for name, content in {"image001.png": logo((640, 400)), "x.png": logo((200, 80)), "smime.p7s": b"\0"}.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    message.add_attachment("BEGIN:VCARD", subtype="vcard", filename="me.vcf")
    assert read(tmp_path, "a.eml", message.as_bytes()) == ("invoice overdue", None)


def test_a_letterhead_leaves_a_letter_whole(tmp_path):
    document = docx.Document()
    document.add_picture(io.BytesIO(logo((1800, 300))))
    document.add_paragraph("invoice overdue")
    document.save(content := io.BytesIO())
    assert read(tmp_path, "a.docx", content.getvalue()) == ("invoice overdue", None)


@pytest.mark.parametrize("name", ["scan.pdf", "scan.jpg", "contract_signature.jpg", "image001.jpg", "fax.tif"])
def test_an_attached_scan_is_named_with_the_way_to_read_it(tmp_path, name):
    content = pdf_of(SCAN) if name.endswith(".pdf") else saved(SCAN, "TIFF" if name.endswith(".tif") else "JPEG")
    text, problem = read(tmp_path, "a.eml", mail(files={name: content}).as_bytes())
    assert (text, name in problem, "--ocr" in problem) == ("note see attached", True, True)


@pytest.mark.parametrize("name", ["pasted.doc", "pasted.docx", "pasted.odt"])
def test_a_scan_pasted_in_a_letter_is_named(tmp_path, name):
    text, problem = read(tmp_path, name, (OFFICE / name).read_bytes())
    assert (text, "--ocr" in problem) == ("see below", True)


@pytest.mark.parametrize("stamp", ["Scanned by CamScanner", "Received by the registry on 3 May 2025, page 1. " * 3])
def test_a_scanner_s_stamp_is_not_the_text_of_its_page(tmp_path, stamp):
    text, problem = read(tmp_path, "a.pdf", pdf_of((SCAN, stamp)))
    assert (text, "--ocr" in problem) == (None, True)


def test_scanned_pages_are_named_and_blank_ones_are_not(tmp_path):
    text, problem = read(tmp_path, "a.pdf", pdf_of("cover", SCAN, scanned(""), "", (SCAN, "stamp")))
    assert (text, problem.startswith("partly read (pages 2, 5: ")) == ("cover", True)


def test_a_page_that_is_the_photograph_of_a_receipt_is_named(tmp_path):
    table = Image.new("L", SCAN.size, 40)
    table.paste(SCAN.crop((100, 100, 900, 600)), (400, 900))
    assert "page 2: " in read(tmp_path, "a.pdf", pdf_of("cover", table))[1]


def test_a_form_is_read_with_what_was_entered(tmp_path):
    box = b"/T (%s) /FT /Btn /V /%s /AS /%s /AP << /N << /Yes 4 0 R >> >>"
    fields = b"/T (why) /FT /Tx /V (overdue)", box % (b"urgent", b"Yes", b"Yes"), box % (b"paid", b"Off", b"Off")
    widgets = b" ".join(b"<< /Subtype /Widget /Rect [9 9 99 29] %s >>" % field for field in fields)
    form = typed_pdf("Reason:").replace(b"/Contents", b"/Annots [%s] /Contents" % widgets)
    form = form.replace(b"/Pages 2 0 R", b"/Pages 2 0 R /AcroForm << /Fields [] >>")
    assert read(tmp_path, "a.pdf", form) == ("Reason: overdue urgent", None)


def test_a_pdf_is_read_with_its_attached_files(tmp_path):
    document = pypdfium2.PdfDocument(typed_pdf("cover"))
    document.new_attachment("letter.docx").set_data(word("inside"))
    document.save(content := io.BytesIO())
    assert read(tmp_path, "a.pdf", content.getvalue()) == ("cover inside", None)


@pytest.mark.parametrize("name", ["letter.docx", "letter.odt", "slides.pptx", "book.xlsx"])
def test_a_file_that_expands_too_much_is_refused_alone_or_attached(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "_EXPANDED_BYTES", 1_000_000)
    content = zipped(unzipped((OFFICE / name).read_bytes()) | {"filler": bytes(9_000_000)})
    assert "expands too much" in read(tmp_path, name, content)[1]
    assert f"{name}: it is over the limit" in read(tmp_path, "a.eml", mail(files={name: content}).as_bytes())[1]


def test_nesting_and_the_counts_of_files_pages_and_pixels_are_limited(tmp_path):
    nested = b"Subject: deepest\n\n"
    for _ in range(limits.DOCUMENT_DEPTH + 1):
        nested = mail(files={"in.eml": nested}).as_bytes()
    text, problem = read(tmp_path, "a.eml", nested)
    assert ("deepest" in text, "limit of 10 levels" in problem) == (False, True)
    many = zipped({f"{number}.txt": "x" for number in range(limits.DOCUMENT_FILES)})
    assert "1,000 attached files" in read(tmp_path, "a.eml", mail(files={"a.zip": many}).as_bytes())[1]
    page = Image.new("1", (8, 8))
    fax = saved(page, "TIFF", save_all=True, append_images=[page] * limits.SCANNED_PAGES)
    assert "500 scanned pages" in read(tmp_path, "a.tif", fax)[1]
    assert "80 million pixels" in read(tmp_path, "a.png", saved(Image.new("1", (9_000, 9_000)), "PNG"))[1]
