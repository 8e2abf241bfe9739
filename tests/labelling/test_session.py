import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import TOPICS, letters, loans
from sittings import sitting

import seuil
from seuil.labelling import views
from seuil.labelling.outlook import Outlook
from seuil.persistence.overwrite_guard import guarding

pytestmark = pytest.mark.slow

HEAP = letters(600)
TEXTS, TRUTH, CLASSES = HEAP.select("text"), HEAP["kind"].to_list(), list(TOPICS)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "labels.csv"


def refused(work):
    with pytest.raises(seuil.SeuilError) as error:
        work()
    return error.value.message.code


def test_the_output_has_each_answer_and_how_its_row_was_chosen(out):
    with sitting(TEXTS, out, CLASSES) as own:
        rows = own.label(TRUTH, 100)
    written = pl.read_csv(out)
    assert written.select("text", "label").rows() == HEAP[rows].select("text", "kind").rows()
    assert dict(written["seuil_chosen"].value_counts().rows()) == {"model": 80, "random": 14, "held_back": 6}


@pytest.mark.parametrize("classes", [None, CLASSES])
@pytest.mark.parametrize("options", [{}, {"multilabel": True}])
def test_the_tutor_works_from_the_first_label_on(out, classes, options):
    with sitting(TEXTS[:12], out, classes, require="accuracy_decided>=0.9", **options) as own:
        for step in range(13):
            for news in own.tutor.study(own.session.labelled()):
                own.session.hear(news)
            if (question := own.session.question()) is not None:
                if TRUTH[question.row] not in own.session.answers.classes:
                    own.session.add_class(str(step), TRUTH[question.row])
                own.answer(question.row, TRUTH[question.row])
        assert (question, own.session.measure.labels, own.session.problems) == (None, 12, {})


def test_the_draws_do_not_depend_on_what_the_model_picks_or_on_the_order_of_the_rows(tmp_path):
    def drawn(texts, truth, name):
        with sitting(texts, tmp_path / name, CLASSES) as own:
            own.label(truth, 300)
        return pl.read_csv(tmp_path / name).filter(pl.col("seuil_chosen") != "model").select("text", "seuil_chosen")

    assert drawn(TEXTS, TRUTH, "a.csv").equals(drawn(TEXTS.reverse(), TRUTH[1:] + TRUTH[:1], "b.csv"))


def test_a_drawn_item_has_no_suggestion_and_a_picked_one_has(out):
    with sitting(TEXTS, out, CLASSES) as own:
        own.label(TRUTH, 30)
        shown = []
        for _ in range(10):
            item = views.page_view(own.session, 0.95)["item"]
            shown.append((item["drawn"], bool(item["suggested"])))
            own.label(TRUTH, 1)
    assert set(shown) == {(True, False), (False, True)}


def test_nothing_that_is_shown_or_asked_depends_on_the_labels_held_back(tmp_path):
    def run(truth, name):
        with sitting(TEXTS, tmp_path / name, CLASSES, require="accuracy_decided>=0.9") as own:
            rows = own.label(truth, 200)
            held_back = [row for row in rows if own.session.answers.by_key[own.session.keys[row]].way == "held_back"]
            own.measure()
            return rows, held_back, views.figures_view(own.session, 0.95)

    first = run(TRUTH, "a.csv")
    assert len(first[1]) == 70
    assert run(["report" if row in first[1] else label for row, label in enumerate(TRUTH)], "b.csv") == first


def test_the_accuracy_is_that_of_rows_which_were_not_learnt(out):
    noise = np.random.default_rng(7).choice(CLASSES, len(TEXTS)).tolist()
    with sitting(TEXTS, out, CLASSES) as own:
        own.label(noise, 300, study_every=50)
        measure = own.measure()
    assert (measure.labels, measure.items) == (300, 42)
    assert measure.right / measure.items < 0.55


def test_it_says_how_many_rows_a_promise_needs(out):
    clean = letters(4_000, noise=0)
    with sitting(clean.select("text"), out, CLASSES, require="accuracy_decided>=0.95") as own:
        own.label(clean["kind"], 200, study_every=50)
        outlook = own.measure().outlook
        told = views.figures_view(own.session, 0.95)["promise"]
        assert isinstance(outlook, Outlook)
        assert 100 < outlook.rows < 600
        own.label(clean["kind"], told.values["rows"], study_every=100)
        own.measure()
        assert views.figures_view(own.session, 0.95)["promise"].code == "page_promise_ready"
    model = seuil.train(out, require="accuracy_decided>=0.95")
    assert model.test(out).to_dict()["promises"][0]["verdict"] != "broken"


def test_a_rare_class_is_asked_about_early(out):
    rare = ["volcano lava eruption magma crater " + word for word in ("ash", "smoke", "rock", "heat", "cone", "gas")]
    texts = pl.concat([letters(2_000).select("text", "kind"), pl.DataFrame({"text": rare, "kind": "geology"})])
    with sitting(texts.select("text"), out, [*CLASSES, "geology"]) as own:
        assert "geology" in texts["kind"][own.label(texts["kind"], 60, study_every=5)]


def test_near_identical_items_are_offered_together_and_undone_together(out):
    form = "please find attached the invoice for the total amount due with tax and the payment terms of our office "
    texts = pl.concat([TEXTS[:40], pl.DataFrame({"text": [form + "today"] * 6 + [form + "hello"] * 6})])
    with sitting(texts, out, CLASSES) as own:
        question = next(q for q in own.tutor.questions(own.session.labelled()) if q.row >= 40)
        assert len(question.group) >= 2
        assert all(row >= 40 and not own.session.is_drawn(row) for row in question.group)
        own.answer(question.row, "invoice", question.group)
        assert pl.read_csv(out)["seuil_chosen"].to_list() == ["group"] * len(question.group) + ["model"]
        own.session.undo("token", own.session.answers.last[0])
        assert (pl.read_csv(out).height, own.session.question().row) == (0, question.row)


def test_a_request_that_comes_twice_or_from_a_stale_tab_doubles_nothing(out):
    with sitting(TEXTS, out, CLASSES) as own:
        session = own.session
        key = session.keys[session.question().row]
        for token in ("one", "one", "two"):
            session.answer(token, key, ["invoice"], 0)
        assert refused(lambda: session.answer("three", key, ["report"], 0)) == "answered_elsewhere"
        assert (session.answers.latest_number, pl.read_csv(out)["label"].to_list()) == (1, ["invoice"])
        session.answer("four", key, ["report"], 1)
        assert refused(lambda: session.undo("five", 1)) == "undo_outdated"
        session.undo("six", 2)
        session.undo("six", 2)
        assert pl.read_csv(out)["label"].to_list() == ["invoice"]


def test_classes_are_added_renamed_and_merged_for_good(out):
    with sitting(TEXTS, out, {"invoice": "a bill", "contract": "", "report": ""}) as own:
        rows, session = own.label(TRUTH, 30), own.session
        session.add_class("a", "  Réclamation ")
        assert refused(lambda: session.add_class("b", "reclamation")) == "class_exists"
        assert refused(lambda: session.add_class("c", " ")) == "bad_class_name"
        session.rename_class("d", "invoice", "bill")
        session.rename_class("e", "report", "Contract")
    with sitting(TEXTS, out, {"invoice": "a bill", "contract": "", "report": ""}) as own:
        assert list(own.session.answers.classes) == ["bill", "contract", "Réclamation"]
        assert own.session.answers.classes["bill"].description == "a bill"
        assert pl.read_csv(out)["label"].to_list() == ["bill" if TRUTH[r] == "invoice" else "contract" for r in rows]
        own.session.undo("f", own.session.answers.last[0])
        assert pl.read_csv(out)["label"].to_list() == [TRUTH[row].replace("invoice", "bill") for row in rows]


def test_it_resumes_on_a_heap_that_was_sorted_grown_and_cut(out):
    with sitting(TEXTS[:300], out, CLASSES) as own:
        rows = own.label(TRUTH, 40)
    later = HEAP.with_row_index().filter(pl.col("index") != rows[0]).sort("text")
    with sitting(later.select("text"), out) as own:
        assert "answered_items_gone" in [warning.code for warning in own.warnings]
        own.label(later["kind"], 40)
    written = pl.read_csv(out)
    assert (
        written["text"].n_unique()
        == written.join(HEAP, left_on=["text", "label"], right_on=["text", "kind"]).height
        == 80
    )


def test_edits_to_the_output_are_kept_and_a_lost_journal_is_rebuilt(out):
    texts = TEXTS.with_columns(text="=" + pl.col("text"))
    with sitting(texts, out, CLASSES) as own:
        own.label(TRUTH, 20)
        edited = pl.read_csv(out).with_columns(pl.col("label").replace("report", "memo"))
        edited.write_csv(out, separator=";")
        own.label(TRUTH, 1)
    before = pl.read_csv(out).sort("seuil_item")
    assert before["label"].to_list().count("memo") == edited["label"].to_list().count("memo") > 0
    assert before["text"].str.starts_with("'=").all()
    Path(f"{out}.journal").unlink()
    with guarding(), sitting(texts, out, CLASSES):  # as the command line runs it
        assert pl.read_csv(out).sort("seuil_item").equals(before)


def test_an_output_that_cannot_be_written_loses_no_answer(out, monkeypatch):
    def locked(*_):
        raise PermissionError(13, "Permission denied")

    with sitting(TEXTS, out, CLASSES) as own:
        (row,) = own.label(TRUTH, 1)
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", locked)
            own.answer(row, "report" if TRUTH[row] != "report" else "invoice")
            own.label(TRUTH, 2)
        assert own.session.problems["output"].code == "output_not_written"
        out.write_bytes(out.read_bytes() + b"\r\n")  # as when Excel saves what it had open
    with sitting(TEXTS, out, CLASSES):
        assert pl.read_csv(out).height == 3
        assert pl.read_csv(out)["label"][0] != TRUTH[row]


def test_what_would_lose_or_mix_answers_is_refused(out, tmp_path):
    def opening(*arguments, **options):
        return refused(lambda: sitting(*arguments, **options).__enter__())

    with sitting(TEXTS, out, CLASSES) as own:
        own.label(TRUTH, 3)
        assert opening(TEXTS, out) == "journal_in_use"
    assert opening(letters(50, seed=9).select("text"), out) == "journal_other_data"
    assert opening(TEXTS, out, multilabel=True) == "journal_other_task"
    assert opening(out, tmp_path / "again.csv") == "heap_is_labels"
    assert opening(HEAP, tmp_path / "all.csv", target="kind") == "nothing_to_label"
    HEAP.write_csv(other := tmp_path / "other.csv")
    assert opening(TEXTS, other) == "out_is_other_file"
    assert pl.read_csv(other).height == len(HEAP)
    with closing(sqlite3.connect(f"{out}.journal")) as database:
        database.execute("PRAGMA user_version = 2")
    assert opening(TEXTS, out) == "from_later_release"
    Path(f"{out}.journal").write_text("not a database " * 20)
    assert opening(TEXTS, out) == "journal_damaged"


def test_skipped_draws_are_told_to_train_and_other_skips_are_not_asked_again(out):
    with sitting(TEXTS, out, CLASSES) as own:
        skipped = own.label([None] * len(TEXTS), 3)
        own.label(TRUTH, 2)
        skipped += own.label([None] * len(TEXTS), 3)
        assert not set(skipped) & set(own.label(TRUTH, 200))
    warning = next(w for w in seuil.train(out).validation.warnings if w.code == "random_rows_skipped")
    assert warning.values["count"] == pl.read_csv(out)["label"].null_count() > 0


@pytest.mark.parametrize("task", ["binary", "multilabel"])
def test_tables_and_sets_of_labels_go_from_the_page_to_a_model(out, task):
    if task == "binary":
        rows, classes, target = loans(900), ["good", "bad"], "status"
        truth, heap = rows["status"].to_list(), rows.drop("status")
    else:
        rows, classes, target = HEAP, ["urgent", "secret"], "tags"
        truth, heap = [list(filter(None, cell.split("|"))) for cell in HEAP["tags"]], TEXTS
    with sitting(heap, out, classes, target=target, multilabel=task == "multilabel") as own:
        own.label(truth, 200, study_every=20)
        measure = own.measure()
    model = seuil.train(out, target, algorithm="linear")
    assert model.task == task
    assert min(measure.right / measure.items, model.test(rows, all_rows=True)["accuracy"].value) > 0.75


def test_the_ending_says_when_train_can_start(out):
    rows = loans()
    with sitting(rows.drop("status"), out, ["good", "bad"]) as own:
        own.label(rows["status"], 30)
        caution = views.readiness(own.session)
        assert (caution.code, refused(lambda: seuil.train(out))) == ("too_early_to_train", "too_few_random_rows")
        own.label(rows["status"], caution.values["count"])
        tested = views.readiness(own.session).values["count"]
    assert seuil.train(out, algorithm="linear").test(out).rows == tested


def test_rows_that_have_a_label_are_kept_and_not_asked(out):
    partly = HEAP.select("text", label=pl.when(pl.int_range(pl.len()) < 100).then("kind"))
    with sitting(partly, out) as own:
        assert min(own.label(TRUTH, 50)) >= 100
    assert (pl.read_csv(out).height, pl.read_csv(out)["seuil_chosen"].null_count()) == (150, 100)


def test_a_journal_of_format_1_opens_whole(out):
    stored = Path(__file__).parents[1] / "formats/journal/1"
    shutil.copy(stored / "labels.csv.journal", out.parent)
    with sitting(stored / "heap.csv", out) as own:
        assert out.read_text("utf-8") == (stored / "labels.csv").read_text("utf-8")
        assert list(own.session.answers.classes) == ["facture", "contract", "report"]
        assert own.session.curve
        assert own.session.draws.reserved[
            own.session.row_of[pl.read_csv(out).filter(seuil_chosen="random")["seuil_item"][0]]
        ]
