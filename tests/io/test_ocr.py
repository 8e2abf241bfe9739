"""Character recognition, and the cache that spares a second reading."""

import socket
import sys
from pathlib import Path

import numpy as np
import pytest
from document_samples import PARAGRAPH, mail, pdf_of, read, saved, scanned, word, written
from PIL import Image, ImageDraw, ImageFilter

import seuil
from seuil.io import document_text
from seuil.io.document_text import read_documents
from seuil.io.extraction import ocr
from seuil.io.extraction.pictures import without_margins

FRENCH, ENGLISH = "Veuillez régler la facture échue", "The router is down again"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SEUIL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/documents"


@pytest.fixture
def recognised(monkeypatch):
    """The pages that were given to the engine."""
    pages, recognise = [], ocr.recognise_page
    monkeypatch.setattr(ocr, "recognise_page", lambda page: pages.append(page) or recognise(page))
    return pages


def test_only_the_pages_that_lack_text_are_recognised_and_only_once(tmp_path, recognised):
    content = pdf_of("cover", scanned(FRENCH), "middle", scanned(ENGLISH))
    (tmp_path / "a.pdf").write_bytes(content)
    (tmp_path / "a.eml").write_bytes(mail(files={"copy.pdf": content}).as_bytes())
    text = f"cover {FRENCH} middle {ENGLISH}"
    found = read_documents([tmp_path / "a.pdf", tmp_path / "a.eml"], ocr=True)
    assert [(own.text, own.problem) for own in found] == [(text, None), (f"note see attached {text}", None)]
    assert read(tmp_path, "renamed.pdf", content, ocr=True) == (text, None)
    assert len(recognised) == 2
    assert read(tmp_path, "a.pdf", content)[0] == "cover middle", "the cache must not stand in for --ocr"


@pytest.mark.parametrize(("name", "kind", "turn"), [("a.jpg", "JPEG", 0), ("a.png", "PNG", 180), ("a.tif", "TIFF", 90)])
def test_a_picture_is_read_whichever_way_up(tmp_path, name, kind, turn):
    assert read(tmp_path, name, saved(scanned(FRENCH).rotate(turn, expand=True), kind), ocr=True) == (FRENCH, None)


def test_recognition_downloads_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", lambda *_, **__: pytest.fail("a socket was opened"))
    ocr._engine.cache_clear()
    assert read(tmp_path, "a.jpg", saved(scanned(ENGLISH)), ocr=True) == (ENGLISH, None)


def test_a_page_of_scribbles_is_named(tmp_path):
    page, rng = Image.new("L", (1654, 2339), 255), np.random.default_rng(0)
    for top in (300, 380, 460):
        ImageDraw.Draw(page).line([(x + rng.normal(0, 6), top + rng.normal(0, 9)) for x in range(200, 900, 5)], 0, 3)
    assert "page 2: character recognition cannot" in read(tmp_path, "a.pdf", pdf_of("cover", page), ocr=True)[1]


@pytest.mark.parametrize("blur", [6, 10])
def test_a_short_scan_that_is_out_of_focus_is_not_taken_for_a_blank(tmp_path, blur):
    page = written((1240, 1754), 36).filter(ImageFilter.GaussianBlur(blur))
    content = mail(files={"s.jpg": saved(page)}).as_bytes()
    assert "s.jpg: character recognition cannot" in read(tmp_path, "a.eml", content, ocr=True)[1]


def test_a_stamp_that_is_read_does_not_make_a_blurred_page_legible(tmp_path):
    page = written((1240, 1754), 36, PARAGRAPH * 2).filter(ImageFilter.GaussianBlur(7))
    assert "cannot make it out" in read(tmp_path, "a.pdf", pdf_of((page, "Scanned by Acme")), ocr=True)[1]


def test_the_rules_of_an_empty_table_are_not_unread_writing():
    page = written((1240, 1754), 24)
    for top in range(600, 1500, 50):
        ImageDraw.Draw(page).rectangle((100, top, 1140, top + 50), outline="black", width=2)
    assert ocr.recognise_page(page).is_legible


def test_a_paragraph_that_the_engine_overlooks_is_named(monkeypatch):
    page, engine = written((1240, 877), 36), ocr._engine()
    page.paste(written((1240, 400), 36), (0, 450))
    assert ocr.recognise_page(page).is_legible
    monkeypatch.setattr(ocr, "_engine", lambda: lambda own: engine(own.crop((0, 0, own.width, own.height // 2))))
    assert not ocr.recognise_page(page).is_legible


def test_a_blank_scan_adds_nothing(tmp_path):
    content = mail(files={"s.jpg": saved(scanned(""))}).as_bytes()
    assert read(tmp_path, "a.eml", content, ocr=True) == ("note see attached", None)


def test_a_scan_under_a_typed_note_is_recognised_without_the_note(tmp_path):
    content = pdf_of((written((1240, 877), 36), ENGLISH), picture_size=(300, 212))
    text, problem = read(tmp_path, "a.pdf", content, ocr=True)
    assert (text.count(ENGLISH), text.count(PARAGRAPH[0]), problem) == (1, 1, None)


def test_trimming_keeps_faint_marks_and_those_at_the_edge():
    page = Image.new("L", (1654, 2339), 255)
    ImageDraw.Draw(page).text((2, 500), "pencil", 215, font_size=40)
    ImageDraw.Draw(page).text((700, 900), "print", 0, font_size=40)
    trimmed = without_margins(page)
    assert (np.asarray(trimmed) < 255).sum() == (np.asarray(page) < 255).sum()
    assert trimmed.height < 700


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    with pytest.raises(seuil.SeuilError, match=r'\[ocr\].* pip install "onnxruntime>=[\d.]+" "rapidocr[^"]+"$'):
        read(tmp_path, "a.txt", b"words", ocr=True)


def test_the_cache_goes_by_content_and_survives_damage(tmp_path, cache, monkeypatch):
    parsed, parse, first = [], document_text.read_pieces, word("first")
    monkeypatch.setattr(document_text, "read_pieces", lambda *given: parsed.append(given) or parse(*given))
    texts = [read(tmp_path, *file)[0] for file in [("a.docx", first), ("b.docx", first), ("a.docx", word("second"))]]
    assert (texts, len(parsed)) == (["first", "first", "second"], 2)
    for entry in cache.glob("*.seuil-text"):
        assert entry.stat().st_mode & 0o077 == 0
        entry.write_bytes(entry.read_bytes()[:20])
    assert (read(tmp_path, "a.docx", first)[0], len(parsed)) == ("first", 3)


@pytest.mark.parametrize("setting", ["off", "a.docx"])
def test_a_cache_that_is_off_or_cannot_be_written_changes_nothing(tmp_path, monkeypatch, setting):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SEUIL_CACHE", setting)
    assert read(tmp_path, "a.docx", word("words")) == ("words", None)
    assert list(Path().iterdir()) == [Path("a.docx")]
