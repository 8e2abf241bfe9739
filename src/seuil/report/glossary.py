"""Entries by any of their names, and the whole glossary as a page or a deck of cards."""

import html
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from seuil.errors import SeuilError, suggest
from seuil.messages import LANGUAGES, Message, fill, number, say, split_figure, terms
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
    misleads: str
    example: str

    @property
    def title(self) -> str:
        """The name, as a heading."""
        return self.name[0].upper() + self.name[1:]

    def parts(self) -> list[tuple[str, str]]:
        """What follows the meaning, each under its label."""
        return [
            (say(f"term_{part}").text(self.lang), getattr(self, part)) for part in ("formula", "misleads", "example")
        ]


def entry(key: str, lang: str) -> Entry:
    """The entry of a key. A metric with no example of its own is worked on the shared sample."""
    term = terms(lang)[key]
    values = example_values()
    values = values | {"value": values.get(key), "worked": worked(term["formula"], values | {"beta": 2}, lang)}
    shared = Message("example_counts" if values["worked"] else "example_scores", values)
    example = fill(term["example"], values, lang) if "example" in term else shared.text(lang)
    return Entry(key, lang, term["name"], term["meaning"], term["formula"], term["misleads"], example)


def worked(formula: str, counts: Mapping[str, float], lang: str) -> str | None:
    """A formula of the four counts, with their values in it; None for any other formula."""
    if not re.search(r"\b[TVF][PN]\b", formula):
        return None
    values = {**counts, "n": sum(counts[name] for name in ("tp", "fp", "fn", "tn"))}
    return _SYMBOL.sub(lambda symbol: number(values[_COUNTS[symbol[0]]], lang=lang), formula)


def find(name: str) -> tuple[str, str | None]:
    """A term's key, and its language if the name belongs to only one. Case, accents and punctuation do not matter."""
    names: dict[str, dict[str, str]] = {}
    for lang in LANGUAGES:
        for key, term in terms(lang).items():
            spellings = [term["name"], *term.get("aliases", ())]
            if lang == "en":
                spellings.append(key)
            for known in spellings:
                names.setdefault(_bare(known), {})[lang] = key
    found = (
        names.get(_bare(name)) or names.get(_bare(split_figure(name)[0])) or names.get(_bare(name).removesuffix("s"))
    )
    if not found:
        every = [term["name"] for lang in LANGUAGES for term in terms(lang).values()]
        raise SeuilError("unknown_term", name=name, hint=suggest(name, every))
    lang, key = next(iter(found.items()))
    return key, lang if len(found) == 1 else None


def as_markdown(lang: str) -> str:
    """The manual's page."""
    lines = [f"# {say('title_glossary').text(lang)}", "", say("glossary_note").text(lang)]
    for term in (entry(key, lang) for key in terms(lang)):
        lines += ["", f"## {term.title} (`{term.key}`)", "", term.meaning, ""]
        lines += [f"- **{label}.** {f'`{text}`' if text == term.formula else text}" for label, text in term.parts()]
    return "\n".join(lines) + "\n"


def as_flashcards(lang: str) -> str:
    """A text file with the headers that Anki's importer reads."""
    lines = ["#separator:tab", "#html:true", "#deck:seuil", f"#tags:seuil {lang}"]
    for term in (entry(key, lang) for key in terms(lang)):
        back = "".join(f"<p><b>{html.escape(label)}.</b> {html.escape(text)}</p>" for label, text in term.parts())
        lines.append(f"{html.escape(term.title)}\t<p>{html.escape(term.meaning)}</p>{back}")
    return "\n".join(lines) + "\n"


def _bare(name: str) -> str:
    """A name without its case, accents, spaces and punctuation."""
    return "".join(c for c in unicodedata.normalize("NFKD", name).casefold() if c.isalnum())
