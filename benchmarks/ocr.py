"""A scan must be sorted about as well as its text."""

import os
import runpy
import tempfile
import textwrap
from pathlib import Path

import corpora
import numpy as np
import pypdfium2
from harness import run, show, timed
from PIL import Image, ImageFilter

import seuil
from seuil.kernels.threads import thread_count

PAGES = int(os.environ.get("SEUIL_PAGES", "80"))  # of each corpus
DPI = 200
typeset = runpy.run_path(str(Path(__file__).parents[1] / "examples/mail/generate.py"))["pdf"]


def printable(text):
    """A text without the few characters that the page's font lacks."""
    return text.encode("cp1252", errors="ignore").decode("cp1252")


def scan(text, path, rng):
    """Print a text in 11 points on A4, and scan it to a PDF: askew by up to 1.5°, blurred, noisy and compressed."""
    with pypdfium2.PdfDocument(typeset([text])) as document:
        page = document[0].render(scale=DPI / 72, grayscale=True).to_pil().convert("L")
    page = page.rotate(rng.uniform(-1.5, 1.5), Image.Resampling.BILINEAR, fillcolor=255)
    grey = 25 + 0.85 * np.asarray(page.filter(ImageFilter.GaussianBlur(0.6)), np.float32)
    noisy = (grey + 8 * rng.standard_normal(grey.shape, np.float32)).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(path, resolution=DPI, quality=70)
    return path


def read_by_ocr(model, paths):
    """The seconds that a first run takes and those of a second one, and the answers."""
    with tempfile.TemporaryDirectory() as os.environ["SEUIL_CACHE"]:
        first, answers = timed(lambda: model.predict(paths, ocr=True), repeats=1)
        second, _ = timed(lambda: model.predict(paths, ocr=True), repeats=1)
    return first, second, answers


def compare(name, train, test):
    """Train on texts, then decide the same test rows as text and as scans. A scan that is not decided is wrong."""
    model, rng = seuil.train(train, "y", test_size=0, algorithm="linear"), np.random.default_rng(0)
    test = test[rng.permutation(len(test))[:PAGES]]
    texts = [printable(text) for text in test["text"]]
    as_text = model.predict(texts)["decision"]
    with tempfile.TemporaryDirectory() as folder:
        paths = [scan(text, Path(folder, f"{number}.pdf"), rng) for number, text in enumerate(texts)]
        first, second, answers = read_by_ocr(model, paths)
    of_text, of_scans = (100 * decided.eq_missing(test["y"]).mean() for decided in (as_text, answers["decision"]))
    changed = answers["decision"].ne_missing(as_text).sum()
    detail = f"{of_scans:.1f}% against {of_text:.1f}%, on {len(test)} pages; {changed} decisions differ"
    show(f"{name}: points of accuracy lost on scans", of_text - of_scans, at_most=3, detail=detail)
    detail = f"on {thread_count()} cores; {second / len(test):.3f} s from the cache"
    show(f"{name}: seconds a page of a few lines", first / len(test), detail=detail)


def french():
    compare("sib200 in French", *corpora.sib200())


def english():
    compare("banking77", *corpora.banking77())


def full_pages():
    """Time grows with the number of lines, and the corpora's texts have only a few."""
    train, _ = corpora.sib200()
    model, rng = seuil.train(train, "y", test_size=0, algorithm="linear"), np.random.default_rng(0)
    lines = textwrap.wrap(printable(" ".join(train["text"])), 80)
    pages = [" ".join(lines[45 * number : 45 * (number + 1)]) for number in range(max(2, min(20, PAGES // 20)))]
    with tempfile.TemporaryDirectory() as folder:
        paths = [scan(text, Path(folder, f"{number}.pdf"), rng) for number, text in enumerate(pages)]
        first, _, _ = read_by_ocr(model, paths)
    show("seconds a page of 45 lines", first / len(pages), detail=f"{len(pages)} pages, on {thread_count()} cores")


if __name__ == "__main__":
    run(french, english, full_pages, needs_data=True)
