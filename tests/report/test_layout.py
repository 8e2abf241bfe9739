"""Every kind of report, with awkward names, in Chromium and in Firefox: on a phone, on a desk, dark, and on paper."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pypdfium2
import pytest
from firefox import firefox_page
from samples import binary_scores, letters, loans, multiclass_scores

import seuil
from seuil.report.markup import as_markup
from seuil.report.short_names import shortened

pytestmark = pytest.mark.slow

FAULTS = Path(__file__).with_name("faults.js").read_text("utf-8")
TWINS = ["balance_not_updated_after_bank_transfer", "balance_not_updated_after_cheque_or_cash_deposit"]
MODELS = [f"gradient_boosting_2026_03_retrained_on_all_regions_with_new_features_v{k}_final.seuil" for k in range(3)]
ARABIC = ["فاتورة", "عقد إيجار"]


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, (truth, scores) = tmp_path_factory.mktemp("reports"), binary_scores(400)
    rng, (codes, chances) = np.random.default_rng(0), multiclass_scores(1_500, classes=77)
    names = [f"{TWINS[k % 2]}_{k:02}" for k in range(77)]
    noisy = {name: (scores + rng.normal(0, 0.3 - 0.15 * k, 400)).clip(0, 1) for k, name in enumerate(MODELS)}
    table = (
        loans().with_columns(pl.col("status").replace({"bad": TWINS[0], "good": TWINS[1]})).rename({"job": MODELS[0]})
    )
    model = seuil.train(table, "status", positive=TWINS[0], costs="fp=300,fn=amount", algorithm="linear")
    mislabelled = letters().with_columns(tags=pl.concat([letters(seed=1)["tags"][:30], letters()["tags"][30:]]))
    results = {
        "twins": model.test(table, by=MODELS[0]),
        "explained": model.describe(),
        "monitored": model.monitor(table.with_columns(pl.col("amount") * 100), time="opened"),
        "many": seuil.evaluate([names[k] for k in codes], chances, classes=names),
        "compared": seuil.compare(truth, noisy, gains="tp=40,fp=-5"),
        "texts": seuil.train(mislabelled, "tags", multilabel=True, use="text", algorithm="linear").validation,
        "arabic": seuil.evaluate([ARABIC[int(k)] for k in truth], scores, positive=ARABIC[1], costs="fp=1,fn=5"),
        "gains": seuil.evaluate(truth, scores, gains="tp=40,fp=-5"),
    }
    for k, (name, result) in enumerate(results.items()):
        result.to_html(folder / f"{name}.html", lang="fr" if k % 2 == 0 and name != "arabic" else "en")
    return {name: (folder / f"{name}.html").as_uri() for name in results}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def pages(request, browser, tmp_path_factory):
    """A light page and a dark one."""
    if request.param == "chromium":
        yield {scheme: browser.new_page(color_scheme=scheme) for scheme in ("light", "dark")}
        return
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    with (
        firefox_page(program, tmp_path_factory.mktemp("light"), dark=False) as light,
        firefox_page(program, tmp_path_factory.mktemp("dark"), dark=True) as dark,
    ):
        yield {"light": light, "dark": dark}


def of_each(page, selector, expression):
    """A value of each element, which the expression calls `own`."""
    return page.evaluate(f"(selector) => [...document.querySelectorAll(selector)].map((own) => {expression})", selector)


def opened(page, address, width=1200):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(address)
    return page


@pytest.mark.parametrize(("scheme", "width"), [("light", 390), ("dark", 1400)])
def test_no_text_overlaps_is_clipped_is_broken_or_is_faint(pages, reports, scheme, width):
    found = {}
    for name, address in reports.items():
        page = opened(pages[scheme], address, width)
        of_each(page, "details", "(own.open = true)")
        found[name] = page.evaluate(FAULTS, width < 700)
    assert {name: faults for name, faults in found.items() if faults} == {}
    assert (of_each(page, "body", "getComputedStyle(own).backgroundColor") == ["rgb(255, 255, 255)"]) is (width < 700)


def test_the_page_opens_on_its_answer_and_lists_its_parts(pages, reports):
    page = opened(pages["light"], reports["twins"])
    assert of_each(page, ".answer", "own.getBoundingClientRect().bottom")[0] < 800
    assert of_each(page, "nav a", "own.textContent") == of_each(page, "nav ~ section h2", "own.textContent")
    page.click("nav li:nth-child(4) a")
    assert 0 <= of_each(page, "#part-4", "own.getBoundingClientRect().top")[0] < 40


def test_a_phone_gives_the_mistakes_text_its_width(pages, reports):
    page = opened(pages["light"], reports["texts"], 390)
    widths = of_each(page, "section:has(+ .terms) td:last-child > :last-child", "own.offsetWidth")
    assert min(widths) > 250


def test_arabic_names_leave_the_numbers_beside_them_in_order(pages, reports):
    page = opened(pages["light"], reports["arabic"])
    assert len(of_each(page, ".answer bdi", "1")) >= 3
    lefts = r"""(html) => {
        document.body.innerHTML = html;
        const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), lefts = [], range = new Range();
        while (walker.nextNode()) {
            for (const found of walker.currentNode.data.matchAll(/\d+|\p{sc=Arabic}[ \p{sc=Arabic}]*/gu)) {
                range.setStart(walker.currentNode, found.index);
                range.setEnd(walker.currentNode, found.index + found[0].length);
                lefts.push(range.getBoundingClientRect().left);
            }
        }
        return lefts;
    }"""
    counts = f'Sizes: "{ARABIC[0]}" (12), "{ARABIC[1]}" (7).'
    plain, marked = (page.evaluate(lefts, str(html)) for html in (counts, as_markup(counts)))
    assert (plain == sorted(plain), marked == sorted(marked)) == (False, True)


def test_a_long_table_says_how_much_it_hides(pages, reports):
    page, rows = opened(pages["light"], reports["many"]), "table:has([data-sort]) tbody tr"
    assert (sum(of_each(page, rows, "own.checkVisibility()")), "15 of 77" in page.inner_text(".unfold")) == (15, True)
    page.click(".unfold")
    assert sum(of_each(page, rows, "own.checkVisibility()")) == 77


def test_gains_are_explored_as_gains(pages, reports):
    page, (truth, scores) = opened(pages["light"], reports["gains"]), binary_scores(400)
    assert [page.input_value(f"#cost-{outcome}") for outcome in ("tp", "fp", "fn", "tn")] == ["40", "-5", "0", "0"]
    gain = seuil.evaluate(truth, scores, gains="tp=40,fp=-5")["gain"].value
    assert f"mean gain {gain:.3f}" in " ".join(page.inner_text(".readout").split())
    page.click("#cheapest")
    best = max(((scores >= cut) * np.where(truth, 40, -5)).mean() for cut in scores)
    assert page.inner_text("[data-figure=cost]") == f"{best:.3f}"


def test_an_amount_is_read_as_typed_or_refused(pages, reports):
    page = opened(pages["light"], reports["arabic"])

    def cost(typed):
        page.fill("#cost-fn", typed)
        return page.inner_text("[data-figure=cost]")

    for typed in ("", "abc", "5e", "1,000", "2,5,1", "1e999"):
        assert (cost(typed), page.is_disabled("#cheapest"), bool(page.inner_text("#problem"))) == ("–", True, True)
    assert cost("2,5") == cost("2.5") != cost("25")
    assert cost("1 000") == cost("1000")
    assert (page.is_disabled("#cheapest"), page.inner_text("#problem")) == (False, "")
    page.fill("#cost-fp", "0")
    assert cost("0") == "–"


def test_after_back_the_figures_follow_the_fields(pages, reports):
    page = opened(pages["light"], reports["arabic"])
    page.fill("#cost-fn", "50")
    page.goto(reports["gains"])
    page.go_back()
    page.evaluate("() => new Promise((resolve) => setTimeout(resolve, 200))")
    shown = page.inner_text("[data-figure=cost]")
    page.fill("#cost-fn", page.input_value("#cost-fn"))
    assert page.inner_text("[data-figure=cost]") == shown


def test_costs_by_row_are_explored_exactly(pages, reports):
    page = opened(pages["light"], reports["twins"])
    assert (page.input_value("#cost-fp"), page.input_value("#cost-fn")) == ("300", "1")
    assert "amount" in page.inner_text("label:has(#cost-fn)")
    assert page.inner_text("[data-figure=cost]") == page.inner_text(".figure .value")


def test_on_paper_nothing_is_cut_and_every_page_of_a_table_has_its_headings(browser, reports):
    page = browser.new_page(color_scheme="dark")
    page.emulate_media(media="print")
    for name, address in reports.items():
        assert opened(page, address, 718).evaluate(FAULTS, False) == [], name  # A4, less its margins
    sheets = [own.get_textpage().get_text_range() for own in pypdfium2.PdfDocument(opened(page, reports["many"]).pdf())]
    with_classes = [text for text in sheets if text.count("balance_") > 10 and text.count(" to ") > 30]
    assert len(with_classes) > 1
    assert all("ROC AUC" in text for text in with_classes)


def test_shortened_names_still_differ():
    for names in (TWINS, MODELS, ["x" * 80, "x" * 81], [f"{'a' * 40}{k}{'b' * 40}" for k in range(12)]):
        short = shortened(names, 30)
        assert (len(set(short)), max(map(len, short)) <= 35) == (len(names), True)
    assert "v1" in shortened(MODELS, 30)[1]
