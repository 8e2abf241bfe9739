"""What every result can be turned into: text, a table in a notebook, a chart, a report."""

import os
from pathlib import Path
from typing import Any


class Shown:
    """A result supplies its JSON form and its evidence; the rendering is loaded only when it is asked for."""

    def to_dict(self, lang: str = "en", *, command_line: bool = False) -> dict[str, Any]:
        """As strict JSON."""
        raise NotImplementedError

    def _evidence(self, examples: bool, label: Any) -> dict[str, Any]:
        raise NotImplementedError

    def to_html(self, path: str | os.PathLike[str] | None = None, *, lang: str = "en", examples: bool = True) -> str:
        """The report: one page that works offline, written to `path` if there is one.

        Without `examples`, it shows no cell of any row.
        """
        from seuil.io.atomic import replacing
        from seuil.report.page import render
        from seuil.report.words import Words

        words = Words(lang)
        page = render(self.to_dict(lang, command_line=True), self._evidence(examples, None), words)
        if path is not None:
            with replacing(Path(path)) as file:
                file.write(page.encode())
        return page

    def plot(self, name: str, label: Any = None, *, lang: str = "en") -> Any:
        """One of the report's charts, such as `roc`, as an Altair chart: its `save` writes SVG or PNG."""
        from seuil.report.charts import chart
        from seuil.report.specs import as_altair
        from seuil.report.words import Words

        words = Words(lang)
        return as_altair(chart(name, self.to_dict(lang), self._evidence(True, label), words))

    def __repr__(self) -> str:
        from seuil.report.terminal import as_text

        return as_text(self.to_dict())

    def _repr_html_(self) -> str:
        from seuil.report.page import render_tables

        return render_tables(self.to_dict())
