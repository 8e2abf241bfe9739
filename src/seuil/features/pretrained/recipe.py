"""All that decides an encoder's vector of a text, as a model file records it."""

from dataclasses import dataclass

from seuil.persistence.schema import stored


@stored("encoder_recipe")
@dataclass(frozen=True)
class Recipe:
    """The files of an encoder, and the conventions that models of format 1 do not follow."""

    revision: str | None  # on the hub
    weights: str  # the file of the graph, or of the safetensors
    companions: tuple[str, ...]  # the other files of the transformer
    modules: tuple[str, ...]  # after pooling
    pools_prompt: bool
    lower_case: bool
    int8: bool = False
    original: tuple[str, str | None] | None = None  # the source and revision of the modules, if it is another model


@dataclass(frozen=True)
class EncoderSettings:
    """Without a recipe, the encoder is run as models of format 1 need: from its graph, on the start of each text."""

    source: str
    digest: str
    pooling: str
    tokens: int
    prompt: str
    recipe: Recipe | None
