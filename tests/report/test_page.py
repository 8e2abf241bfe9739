"""Reports, as a real browser shows them."""

from pathlib import Path

import numpy as np
import pytest
from samples import binary_scores, letters, loans, multiclass_scores, multilabel_scores

import seuil

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def visit(browser, tmp_path):
    """Open a result's report on a phone's screen; any error, dialog or request fails the test."""
    page, trouble, path = browser.new_page(viewport={"width": 380, "height": 800}), [], tmp_path / "report.html"
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))

    def show(result, **options):
        result.to_html(path, **options)
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        return page

    yield show
    page.close()
    assert trouble == []


def shown(page, name):
    return page.inner_text(f"[data-figure={name}]").replace(",", "")


@pytest.mark.parametrize(("rows", "scale"), [(300, "probability"), (60_000, "probability"), (300, "rank")])
def test_the_sliders_figures_equal_pythons(visit, rows, scale):
    truth, scores = binary_scores(rows)
    options = {"scale": scale, "intervals": "none"}
    page = visit(first := seuil.evaluate(truth, scores, threshold=0.3, costs="fp=1,fn=4", **options))
    assert (shown(page, "threshold"), shown(page, "cost")) == ("0.3", f"{first['cost'].value:.3f}")
    page.fill("#cost-fn", "7.5")
    for keys in (["ArrowRight"], ["PageUp", "PageUp"], ["Home", "ArrowRight"]):
        for key in keys:
            page.press("#threshold", key)
        threshold = float(page.get_attribute("#threshold", "data-threshold"))
        expected = seuil.evaluate(truth, scores, threshold=threshold, costs="fp=1,fn=7.5", **options)
        assert [int(shown(page, name)) for name in ("tn", "fp", "fn", "tp")] == expected.confusion.ravel().tolist()
        for name in ("cost", "precision", "recall", "f1", "accuracy", "flagged", "lift"):
            assert float(shown(page, name)) == pytest.approx(expected[name].value, abs=5.1e-4)
        dot = page.get_attribute("[data-chart=roc] .chosen_marks path", "transform")
        assert float(dot[10:].split(",")[0]) == pytest.approx(320 * expected["fpr"].value)
        dot = page.get_attribute("[data-chart=gains] .chosen_marks path", "transform")
        place = (320 * expected["flagged"].value, 220 * expected["fnr"].value)
        assert tuple(map(float, dot[10:-1].split(","))) == pytest.approx(place)
    page.press("#cheapest", "Enter")
    best = seuil.choose_rule(truth, scores, costs="fp=1,fn=7.5", scale=scale).threshold
    cheapest = seuil.evaluate(truth, scores, threshold=best, costs="fp=1,fn=7.5", **options)["cost"].value
    assert float(shown(page, "cost")) == pytest.approx(cheapest, abs=1e-3)


def test_users_text_stays_text(visit):
    data = (
        loans()
        .with_columns(loans()["status"].replace("bad", HOSTILE))
        .rename({"amount": HOSTILE + "1", "job": "{{7*7}}"})
    )
    model = seuil.train(data, "status", algorithm="linear")
    scores = model.predict(data)[f"p_{HOSTILE}"]
    compared = seuil.compare(data["status"], {HOSTILE: scores, "b": scores**2}, positive=HOSTILE)
    for result in (model.validation, model.test(data, by="status"), compared):
        page = visit(result)
        assert (HOSTILE in page.inner_text("main"), page.locator("img").count()) == (True, 0)
        assert "<img" not in result._repr_html_()


def test_a_test_report_leads_with_the_answer_in_french(visit, loan_model):
    page = visit(loan_model.test(loans()), lang="fr")
    for words in ("Décider", "Pour 1\u202f000 lignes", "couper à 0,5", "confiance de 95"):
        assert words in page.inner_text(".answer")
    assert "Test scellé" in page.inner_text(".source")
    assert "consomme les lignes de test" in page.inner_text("#explorer")
    page.press(".figure:nth-of-type(2) summary", "Enter")
    assert f"{shown(page, 'tp')} / ({shown(page, 'tp')} + {shown(page, 'fn')})" in page.inner_text(".figure[open]")


def test_many_classes_come_worst_first_and_sort_by_keyboard(visit):
    result = seuil.evaluate(*multiclass_scores(3_000, classes=77))
    page = visit(result)
    table = page.locator("table:has([data-sort])")
    assert table.locator("tbody th").first.inner_text() == str(
        np.argmin([own["f1"].value for own in result.per_class.values()])
    )
    table.locator("[data-sort]").nth(1).press("Enter")
    assert table.locator("tbody td").first.inner_text() == str(int(result.confusion.sum(axis=1).min()))


def test_every_kind_of_result_has_a_report(visit):
    truth, scores = binary_scores(200)
    kinds = {
        "roc": seuil.evaluate(*multilabel_scores(200)),
        "scores": seuil.evaluate(truth, scores, scale="rank"),
        "cost": seuil.evaluate([1, 1], [0.5, 0.5], weights=[0.5, 2]),
        "coverage": seuil.tune(
            {"y": truth, "p": scores}, "y", score="p", costs="fp=1,fn=2", review_cost=0.3
        ).validation,
        "loss": seuil.train(letters(), "tags", multilabel=True, use="text").validation,
    }
    for chart, result in kinds.items():
        assert visit(result).locator(f"[data-chart={chart}] svg").count() == 1
    for result in (seuil.evaluate(list("abc"), predicted=list("abb")), seuil.evaluate(truth, scores, metrics="brier")):
        assert visit(result, lang="fr").locator(".figure").count() > 0


def test_examples_can_be_kept_out(cli):
    letters(noise=0.4).with_columns(
        letters(noise=0.4)["text"] + " zzsecret" + letters().with_row_index()["index"].cast(str)
    ).write_csv("a.csv")
    for options, expected in (([], True), (["--no-examples"], False)):
        cli("train", "a.csv", "--target", "kind", "--out", "m.seuil", "--report", "r.html", *options)
        assert ("zzsecret" in Path("r.html").read_text("utf-8")) is expected
    assert "would be lost" in cli("test", "m.seuil", "a.csv", "--report", "a.csv", code=2).stderr


@pytest.mark.parametrize("name", ["roc", "precision_recall", "reliability", "cost", "scores", "confusion", "boundary"])
def test_charts_save_as_pictures(loan_model, tmp_path, name):
    for suffix, start in ((".svg", b"<svg"), (".png", b"\x89PNG")):
        loan_model.validation.plot(name).save(tmp_path / f"chart{suffix}")
        assert (tmp_path / f"chart{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize(("lang", "title"), [("en", "Cumulative gains"), ("fr", "Gains cumulés")])
def test_the_gains_chart_lies_between_chance_and_a_perfect_model(visit, lang, title):
    result = seuil.evaluate([1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1], weights=[1, 2, 1, 4])
    layers = result.plot("gains", lang=lang).layer
    chance, perfect, curve, rule = ([(row["x"], row["y"]) for row in layer.data["values"]] for layer in layers)
    assert (chance, perfect, rule) == ([(0, 0), (1, 1)], [(0, 0), (0.25, 1), (1, 1)], [(0.375, 0.5)])
    assert curve == [(0, 0), (0.125, 0.5), (0.375, 0.5), (0.5, 1), (1, 1)]
    assert result.curve("gains").select("flagged", "recall").rows() == curve
    assert visit(result, lang=lang).inner_text("[data-chart=gains] h3") == title


def test_a_missing_chart_lists_the_others(loan_model):
    with pytest.raises(seuil.SeuilError, match='It has "threshold", "cost", "roc"'):
        loan_model.validation.plot("coverage")


@pytest.mark.filterwarnings("ignore::seuil.SeuilWarning")
def test_the_drawn_boundary_is_where_the_model_changes_its_decision():
    model = seuil.train(loans(), "status", use=["amount", "age"], algorithm="linear", costs="fp=1,fn=3", positive="bad")
    ends = np.array(model.validation._result.plane.segments)[:, 0]
    chances = model.predict({"amount": ends[:, 0], "age": ends[:, 1]})["p_bad"].to_numpy()
    assert np.median(np.abs(chances - model.rule.threshold)) < 0.002
    with pytest.raises(seuil.SeuilError, match='among "amount", "age"'):
        model.test(loans(), boundary="amount,job")
