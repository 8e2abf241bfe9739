"""Messages, names and figures as one language writes them."""

from typing import Any

from seuil.errors import check_choice
from seuil.messages import LANGUAGES, Message, figure_name, number, printable, say
from seuil.report.sentences import Json


class Words:
    """Writes in one language, for readers of the command line or of Python, about rows or about documents."""

    def __init__(self, lang: str = "en", *, command_line: bool = True, documents: bool = False) -> None:
        check_choice("lang", lang, LANGUAGES)
        self.lang, self.command_line, self.documents = lang, command_line, documents

    def __call__(self, code: str, /, **values: Any) -> str:
        """A message, by its code."""
        return self.words(say(code, **values))

    def words(self, content: object) -> str:
        """A message in the page's language, or a user's text made safe."""
        return (
            content.text(self.lang, command_line=self.command_line, documents=self.documents)
            if isinstance(content, Message)
            else printable(content)
        )

    def name(self, figure: str) -> str:
        """A figure's name."""
        return figure_name(figure, self.lang)

    def count(self, value: float) -> str:
        """A number of rows, or a weight."""
        return number(int(value) if value == int(value) else value, lang=self.lang)

    def number(self, value: float | None, spec: str = "figure") -> str:
        """A figure, or a dash if it has no value."""
        if value is None:
            return "–"
        return number(value, spec, self.lang)

    def p_value(self, value: float | None) -> str:
        """Two digits, or a bound for one that is tiny."""
        return f"< {self.number(0.0001, '.4f')}" if value is not None and value < 0.0001 else self.number(value, ".2g")

    def interval(self, figure: Json) -> str:
        """An estimate's interval, or what stands in for it."""
        if "calibrated_range" in figure:
            low, high = map(self.number, figure["calibrated_range"])
            return self.words(say("if_calibrated", low=low, high=high))
        if figure.get("low") is None:
            return printable(figure.get("reason", ""))
        return self.words(say("range", low=self.number(figure["low"]), high=self.number(figure["high"])))

    def under_value(self, figure: Json) -> str:
        """An interval that stands under its value in a table."""
        return self.interval(figure)

    def estimate(self, figure: Json | None) -> str:
        """A value with its interval, in one cell."""
        if figure is None:
            return ""
        if figure.get("low") is None:
            return self.number(figure["value"])
        return f"{self.number(figure['value'])} ({self.number(figure['low'])}–{self.number(figure['high'])})"
