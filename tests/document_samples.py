"""Small documents, made as bytes."""

import io
import runpy
import zipfile
from email.message import EmailMessage
from pathlib import Path

import docx
import numpy as np
import pypdfium2
from PIL import Image, ImageDraw

from seuil.io.document_text import read_document

MAILROOM = runpy.run_path(str(Path(__file__).parents[1] / "examples/mail/generate.py"))
OFFICE = Path(__file__).parent / "io/office"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PARAGRAPH = (
    "Invoice 4471 is now overdue",
    "Please pay the total amount",
    "by bank transfer this week",
    "or call our accounts office",
)


def read(folder, name, content, ocr=False):
    """A document's text, and its problem as a sentence."""
    (path := folder / name).write_bytes(content)
    document = read_document(path, ocr)
    return document.text, document.problem and str(document.problem)


def mail(body="see attached", files=(), subject="note"):
    message = EmailMessage()
    message["Subject"] = subject
    message.set_content(body)
    for name, content in dict(files).items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def word(text, linked=()):
    """A Word document of one paragraph, with other parts, each given as its kind of link, its name and its bytes."""
    document = docx.Document()
    document.add_paragraph(text)
    for kind, name, content in linked:
        part = docx.opc.part.Part(docx.opc.packuri.PackURI(f"/word/{name}"), "application/octet-stream", content)
        document.part.relate_to(part, f"{LINKS}/{kind}")
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def typed_pdf(text):
    return MAILROOM["pdf"]([text])


def scanned(text):
    """A page as a scanner sees it: 200 dpi, askew and noisy."""
    page = pypdfium2.PdfDocument(typed_pdf(text))[0].render(scale=200 / 72).to_pil().convert("L")
    grey = 25 + 0.85 * np.asarray(page.rotate(1, Image.Resampling.BILINEAR, fillcolor=255))
    return Image.fromarray((grey + np.random.default_rng(0).normal(0, 5, grey.shape)).clip(0, 255).astype(np.uint8))


def written(size, letter_size, lines=PARAGRAPH, ground="white", pen="black"):
    """A picture of some lines of print."""
    image = Image.new("RGB", size, ground)
    ImageDraw.Draw(image).text((size[0] // 12, size[1] // 6), "\n".join(lines), pen, font_size=letter_size, spacing=12)
    return image


def saved(image, kind="JPEG", **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def pdf_of(*pages, picture_size=(595, 700)):
    """A PDF whose pages are each a text, a picture, or a picture and the stamp that is typed on it."""
    document = pypdfium2.PdfDocument.new()
    for given in pages:
        picture, text = given if isinstance(given, tuple) else (None, given) if isinstance(given, str) else (given, "")
        document.import_pages(pypdfium2.PdfDocument(typed_pdf(text)))
        if picture is not None:
            page, image = document[len(document) - 1], pypdfium2.PdfImage.new(document)
            image.load_jpeg(io.BytesIO(saved(picture)), inline=True)
            image.set_matrix(pypdfium2.PdfMatrix().scale(*picture_size))
            page.insert_obj(image)
            page.gen_content()
    document.save(content := io.BytesIO())
    return content.getvalue()
