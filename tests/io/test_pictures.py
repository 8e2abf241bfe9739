"""A picture of writing is named as unread wherever it is set; a logo or a signature is not."""

import io
from email.message import EmailMessage

import docx
import numpy as np
import pytest
import xlsxwriter
from document_samples import OFFICE, PARAGRAPH, mail, pdf_of, read, saved, unzipped, written, zipped
from docx.shared import Cm
from PIL import Image, ImageDraw

SHORT, LONG = "see below", "As agreed on the telephone, here is what you asked for. " * 5


def signature():
    image, rng = Image.new("RGB", (900, 600), "white"), np.random.default_rng(0)
    ImageDraw.Draw(image).line([(x, rng.integers(150, 450)) for x in range(100, 800, 20)], "blue", 5)
    return image


def logo(size):
    image = written(size, size[0] // 8, ["ACME SA"], pen="navy")
    ImageDraw.Draw(image).ellipse((size[0] // 3, size[1] // 2, size[0] // 2, size[1] * 0.9), "navy")
    return image


def table():
    image = written((1000, 300), 28)
    for top in range(44, 220, 39):
        ImageDraw.Draw(image).rectangle((78, top, 900, top + 39), outline="black")
    return image


WRITINGS = {
    "snip": written((1200, 300), 32),
    "small screenshot": written((600, 400), 20),
    "half a page": written((1240, 877), 36),
    "square": written((900, 900), 30),
    "dark": written((1000, 500), 30, ground="black", pen="white"),
    "on its side": written((1200, 300), 32).rotate(90, expand=True),
    "askew": written((1240, 877), 36).rotate(3, Image.Resampling.BILINEAR, fillcolor="white"),
    "table": table(),
}
ORNAMENTS = {"signature": signature(), "wide logo": logo((900, 500)), "upright logo": logo((800, 1100))}


def in_mail(text, image, attributes="", identifier="a"):
    message = EmailMessage()
    message.set_content(f'<p>{text}</p><img src="cid:a" {attributes}>', subtype="html")
    message.add_related(saved(image, "PNG"), "image", "png", cid=f"<{identifier}>", filename="image001.png")
    return "a.eml", message.as_bytes()


def in_word(text, image, centimetres=16):
    document = docx.Document()
    document.add_paragraph(text)
    document.add_picture(io.BytesIO(saved(image, "PNG")), Cm(centimetres))
    document.save(content := io.BytesIO())
    return "a.docx", content.getvalue()


def in_rtf(text, image):
    return "a.rtf", rb"{\rtf1 %s{\pict\pngblip %s}}" % (text.encode(), saved(image, "PNG").hex().encode())


def in_workbook(text, image):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, text)
        sheet.insert_image(2, 0, "a.png", {"image_data": io.BytesIO(saved(image, "PNG"))})
    parts = unzipped(content.getvalue())
    drawing = parts["xl/drawings/drawing1.xml"]
    parts["xl/drawings/drawing1.xml"] = drawing.replace(b'"rId1"/>', b'"rId1"></a:blip>')  # as LibreOffice writes it
    return "a.xlsx", zipped(parts)


def in_pdf(text, image):
    size = 300, 300 * image.height / image.width
    page = Image.new("RGB", (image.width, image.height + 100 * image.width // 300), "white")  # above the bottom margin
    page.paste(image)
    scale = min(1, 500 / size[1])
    return "a.pdf", pdf_of((page, text), picture_size=(size[0] * scale, (size[1] + 100) * scale))


PLACES = [in_mail, in_word, in_rtf, in_workbook, in_pdf]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", WRITINGS)
def test_a_picture_of_a_paragraph_is_named_even_in_a_long_text(tmp_path, place, kind):
    assert "--ocr" in read(tmp_path, *place(LONG, WRITINGS[kind]))[1]


@pytest.mark.parametrize("place", PLACES[:-1])
@pytest.mark.parametrize("kind", ORNAMENTS)
def test_a_logo_or_a_signature_leaves_even_a_short_text_whole(tmp_path, place, kind):
    assert read(tmp_path, *place(SHORT, ORNAMENTS[kind]))[1] is None


@pytest.mark.parametrize("kind", ORNAMENTS)
def test_a_logo_or_a_signature_leaves_a_typed_page_whole(tmp_path, kind):
    assert read(tmp_path, *in_pdf(LONG, ORNAMENTS[kind]))[1] is None


def test_a_typed_page_keeps_its_text_beside_the_scan_that_is_named(tmp_path):
    text, problem = read(tmp_path, *in_pdf(LONG, WRITINGS["half a page"]))
    assert (text.split()[:3], problem.startswith("partly read (page 1: ")) == (LONG.split()[:3], True)


def test_the_address_at_the_foot_of_a_letterhead_is_no_scan(tmp_path):
    paper = Image.new("RGB", (1240, 1754), "white")
    paper.paste(written((1240, 150), 18, [" ".join(PARAGRAPH)] * 2), (0, 1600))
    assert read(tmp_path, "a.pdf", pdf_of((paper, LONG * 5), picture_size=(595, 842)))[1] is None


def test_one_line_is_content_under_a_cover_note_only(tmp_path):
    line = written((900, 600), 24, [" ".join(PARAGRAPH[:2])])
    assert "--ocr" in read(tmp_path, *in_word(SHORT, line))[1]
    assert read(tmp_path, *in_word(LONG, line))[1] is None


@pytest.mark.parametrize("attributes", ["width=240", "height=60", 'width=900 style="border-width:9in;width:1.2in"'])
def test_what_is_shown_small_is_a_logo_unless_it_is_the_thumbnail_of_a_page(tmp_path, attributes):
    assert read(tmp_path, *in_mail(SHORT, WRITINGS["snip"], attributes))[1] is None
    assert "--ocr" in read(tmp_path, *in_mail(SHORT, written((1500, 2000), 40), attributes))[1]


def test_a_fine_logo_is_told_by_the_size_at_which_word_shows_it(tmp_path):
    assert read(tmp_path, *in_word(SHORT, logo((1600, 2200)), centimetres=3))[1] is None


@pytest.mark.parametrize("name", ["image001.png", "signature.png"])
def test_an_attached_screenshot_is_named_whatever_it_is_called(tmp_path, name):
    content = mail(files={name: saved(WRITINGS["small screenshot"], "PNG")}).as_bytes()
    assert f"{name}: it is a scan" in read(tmp_path, "a.eml", content)[1]


def test_a_large_picture_that_a_mail_lacks_is_named_and_a_banner_is_not(tmp_path):
    other = Image.new("RGB", (9, 9))
    assert "(a: the mail shows" in read(tmp_path, *in_mail(SHORT, other, "width=800 height=1100", "b"))[1]
    assert read(tmp_path, *in_mail(SHORT, other, "width=600 height=120", "b"))[1] is None


@pytest.mark.parametrize(("attributes", "name"), [('name="Receipt" width="16cm"', "Receipt"), ("", "image1")])
def test_a_picture_of_libreoffice_is_named_as_a_person_can_find_it(tmp_path, attributes, name):
    parts = unzipped((OFFICE / "pasted.odt").read_bytes())
    (path,) = (own for own in parts if own.startswith("Pictures/"))
    parts["content.xml"] = f'<text><p>see below<frame {attributes}><image href="{path}"/></frame></p></text>'
    assert read(tmp_path, "a.odt", zipped(parts))[1].startswith(f"partly read ({name}: it is a scan")
