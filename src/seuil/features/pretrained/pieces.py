"""Texts as lists of tokens that an encoder can read at once. A long text gives several."""

from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, Truncation

_MOST_TOKENS = 8_192  # of one text, which is some twelve pages
_MOST_CHARACTERS = 400_000
_CHARACTERS_A_TOKEN = 40  # no token stands for more


class Splitter:
    """Each piece has the encoder's special tokens and its prompt, and at most `tokens` tokens in all."""

    def __init__(self, vocabulary: Path, tokens: int, prompt: str, lower_case: bool) -> None:
        tokenizer = Tokenizer.from_file(str(vocabulary))
        tokenizer.padding, tokenizer.truncation = None, None
        self._tokenizer, self._tokens, self._prompt, self._lower_case = tokenizer.compile(), tokens, prompt, lower_case
        marked, bare = self._ids("a"), self._ids("a", add_special_tokens=False)
        opening = next(at for at in range(len(marked)) if marked[at : at + len(bare)] == bare)
        self._closing = len(marked) - opening - len(bare)
        self.leading = len(self._ids(prompt.rstrip())) - self._closing  # the tokens before the text's own

    def start(self, text: str) -> list[list[int]]:
        """One piece: as much of a text as fits."""
        kept = self._prompt + text[: _CHARACTERS_A_TOKEN * self._tokens]
        return [self._ids(kept, truncation=Truncation(max_length=self._tokens)) or [0]]

    def pieces(self, text: str) -> list[list[int]]:
        """Pieces of equal length. Of too many, half are the first ones, and half are evenly spread over the rest."""
        ids = self._ids(self._prompt + text[:_MOST_CHARACTERS]) or [0]
        if len(ids) <= self._tokens:
            return [ids]
        end = len(ids) - self._closing
        count = -(-(end - self.leading) // max(1, self._tokens - self.leading - self._closing))
        edges = np.linspace(self.leading, end, count + 1).round().astype(int).tolist()
        kept, half = list(range(count)), max(1, _MOST_TOKENS // self._tokens // 2)
        if count > 2 * half:
            kept[half:] = np.linspace(count - 1, half, half).round().astype(int)[::-1].tolist()
        return [ids[: self.leading] + ids[edges[k] : edges[k + 1]] + ids[end:] for k in kept]

    def _ids(self, text: str, add_special_tokens: bool = True, truncation: Truncation | None = None) -> list[int]:
        valid = text.encode(errors="replace").decode()  # a lone surrogate would be refused
        cased = valid.lower() if self._lower_case else valid
        return list(self._tokenizer.encode(cased, add_special_tokens=add_special_tokens, truncation=truncation).ids)
