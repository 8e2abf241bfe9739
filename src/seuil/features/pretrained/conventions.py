"""How an encoder's authors say that it is to be used, in the files that sentence-transformers reads."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from seuil.errors import SeuilError, WarningLog
from seuil.features.pretrained.files import EncoderFiles

NORMALIZE = "normalize"  # among the modules that follow pooling; any other is the folder of a dense layer

# By the flag that older files set, in the order in which several are put side by side.
_POOLINGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "last",
}
_USUAL_POOLING = "1_Pooling"
_USUAL_TOKENS = 512
_E5_PROMPT = "query: "
_E5_NAME = re.compile(r"(?:^|[-_])e5-(?:small|base|large)(?!.*instruct)")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_POSITIONS_AFTER_PADDING = ("roberta", "xlm-roberta", "camembert", "mpnet")


@dataclass(frozen=True)
class Conventions:
    """What turns a text into tokens, and a transformer's states into one vector."""

    pooling: str  # one kind, or several joined by +
    tokens: int  # the most that it reads at once
    prompt: str
    pools_prompt: bool
    lower_case: bool
    modules: tuple[str, ...]
    home: EncoderFiles  # where these were found, and the modules' files are

    @classmethod
    def of(cls, files: EncoderFiles, converted: bool, warnings: WarningLog) -> Self:
        """An encoder's own. A `converted` copy often has none, and names the original that has them."""
        config = files.settings("config.json")
        home = _original(files, config, warnings) if converted and not _has_conventions(files) else files
        pooling_folder, modules = _modules(home)
        pooling, reading = home.settings(f"{pooling_folder}/config.json"), home.settings("sentence_bert_config.json")
        positions = config.get("max_position_embeddings", _USUAL_TOKENS) - first_position(config)
        limit = reading.get("max_seq_length") or home.settings("tokenizer_config.json").get("model_max_length")
        return cls(
            _pooling(pooling, files.source),
            int(min(limit or positions, positions)),
            _prompt(home, [files.source, home.source, str(config.get("_name_or_path"))]),
            bool(pooling.get("include_prompt", True)),
            bool(reading.get("do_lower_case")),
            modules,
            home,
        )


def first_position(config: dict[str, Any]) -> int:
    """The position of a text's first token. RoBERTa and its kin count from after the padding token's number."""
    return int(config.get("pad_token_id", 1)) + 1 if config.get("model_type") in _POSITIONS_AFTER_PADDING else 0


def _has_conventions(files: EncoderFiles) -> bool:
    return bool(files.find("modules.json") or files.find(f"{_USUAL_POOLING}/config.json"))


def _original(files: EncoderFiles, config: dict[str, Any], warnings: WarningLog) -> EncoderFiles:
    """The model that a copy was made from; or else the copy, with a warning that its conventions are a guess."""
    name = str(config.get("_name_or_path") or "")
    try:
        if name and (Path(name).is_dir() or _HUB_NAME.fullmatch(name)):
            original = EncoderFiles.latest(name)
            _has_conventions(original)  # so that a hub which cannot tell is found out here
            return original
    except SeuilError as error:
        if error.message.code == "would_overwrite":
            raise
    warnings.add("conventions_guessed", name=files.source)
    return files


def _modules(home: EncoderFiles) -> tuple[str, tuple[str, ...]]:
    """The folder of the pooling module, and the modules that follow it."""
    pooling, later = _USUAL_POOLING, []
    for module in home.settings("modules.json"):
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            pooling = module["path"]
        elif kind in ("Dense", "Normalize"):
            later.append(module["path"] if kind == "Dense" else NORMALIZE)
        elif kind not in ("Transformer", "Dropout"):
            raise SeuilError("encoder_unsupported", name=home.source, part=kind)
    while later and later[-1] == NORMALIZE:  # every vector is given unit length in the end
        later.pop()
    return pooling, tuple(later)


def _pooling(settings: dict[str, Any], source: str) -> str:
    named = settings.get("pooling_mode") or [key for key in _POOLINGS if settings.get(f"pooling_mode_{key}")]
    kinds = [_POOLINGS.get(kind, kind) for kind in ([named] if isinstance(named, str) else named)]
    for kind in kinds:
        if kind not in _POOLINGS.values():
            raise SeuilError("encoder_unsupported", name=source, part=kind)
    return "+".join(kinds) or "mean"


def _prompt(home: EncoderFiles, names: list[str]) -> str:
    """The default prompt, or the one for classification. The e5 models state theirs only on their card."""
    settings = home.settings("config_sentence_transformers.json")
    prompts = {key.lower(): prompt for key, prompt in (settings.get("prompts") or {}).items()}
    for key in (str(settings.get("default_prompt_name")).lower(), "classification"):
        if prompts.get(key):
            return str(prompts[key])
    if prompts.get("query") == _E5_PROMPT or any(_E5_NAME.search(Path(name).name.lower()) for name in names):
        return _E5_PROMPT
    card = home.find("README.md")
    return _E5_PROMPT if card and b'should start with "query: "' in card.read_bytes() else ""
