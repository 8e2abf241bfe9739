"""The entries of the glossary, and all of them as a page or a deck of cards."""

import html
import re
from collections.abc import Mapping
from dataclasses import dataclass

from seuil.messages import Message, fill, number, say, terms
from seuil.metrics.catalog import CATALOG
from seuil.report.worked_examples import example_values

_COUNTS = {"TP": "tp", "VP": "tp", "FP": "fp", "FN": "fn", "TN": "tn", "VN": "tn", "N": "n", "β": "beta"}
_SYMBOL = re.compile(r"\b(?:[TVF][PN]|N)\b|β")


@dataclass(frozen=True)
class Entry:
    """One term, in one language."""

    key: str
    lang: str
    name: str
    meaning: str
    formula: str
    also: str
    misleads: str
    example: str

    @property
    def title(self) -> str:
        """The name, as a heading."""
        return self.name[0].upper() + self.name[1:]

    @property
    def keyword(self) -> str | None:
        """What options and the JSON call it, if it is a metric."""
        return self.key if self.key in CATALOG else None

    def parts(self) -> list[tuple[str, str]]:
        """What follows the meaning, each under its label."""
        texts = {part: getattr(self, part) for part in ("formula", "also", "misleads", "example")}
        return [(say(f"term_{part}").text(self.lang), text) for part, text in texts.items() if text]


def entry(key: str, lang: str) -> Entry:
    """The entry of a key. A metric with no example of its own is worked on the shared sample."""
    term = terms(lang)[key]
    values, formula = example_values(), term.get("formula", "")
    values = values | {"value": values.get(key), "worked": worked(formula, values | {"beta": 2}, lang)}
    shared = Message("example_counts" if values["worked"] else "example_scores", values)
    example = fill(term["example"], values, lang) if "example" in term else shared.text(lang)
    return Entry(key, lang, term["name"], term["meaning"], formula, term.get("also", ""), term["misleads"], example)


def worked(formula: str, counts: Mapping[str, float], lang: str) -> str | None:
    """A formula of the four counts, with their values in it; None for any other formula."""
    if not re.search(r"\b[TVF][PN]\b", formula):
        return None
    values = {**counts, "n": sum(counts[name] for name in ("tp", "fp", "fn", "tn"))}
    return _SYMBOL.sub(lambda symbol: number(values[_COUNTS[symbol[0]]], lang=lang), formula)


def as_markdown(lang: str) -> str:
    """The manual's page."""
    lines = [f"# {say('title_glossary').text(lang)}", "", say("glossary_note").text(lang)]
    for term in (entry(key, lang) for key in terms(lang)):
        lines += ["", f"## {term.title}" + (f" (`{term.keyword}`)" if term.keyword else ""), "", term.meaning, ""]
        lines += [f"- **{label}.** {f'`{text}`' if text == term.formula else text}" for label, text in term.parts()]
    return "\n".join(lines) + "\n"


def as_flashcards(lang: str) -> str:
    """A text file with the headers that Anki's importer reads.

    Anki knows a card by its front, whatever its deck. So a title that English also has names its language.
    """
    lines = ["#separator:tab", "#html:true", f"#deck:{say('deck_name').text(lang)}", f"#tags:seuil {lang}"]
    english = {term["name"].casefold() for term in terms("en").values()}
    for term in (entry(key, lang) for key in terms(lang)):
        back = "".join(f"<p><b>{html.escape(label)}.</b> {html.escape(text)}</p>" for label, text in term.parts())
        is_taken = lang != "en" and term.name.casefold() in english
        front = say("card_in_language", title=term.title).text(lang) if is_taken else term.title
        lines.append(f"{html.escape(front)}\t<p>{html.escape(term.meaning)}</p>{back}")
    return "\n".join(lines) + "\n"
