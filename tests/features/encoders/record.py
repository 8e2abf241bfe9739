"""Write tiny encoders of random weights, and the vectors that sentence-transformers gives with them and with real ones.

Run it with a Python that has sentence-transformers.
"""

import json
import shutil
import string
import tempfile
from pathlib import Path

import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules as models
from tokenizers import Tokenizer, pre_tokenizers, processors
from tokenizers.models import WordPiece

HERE = Path(__file__).parent
TEXTS = ["my card is late", "où est ma facture ?", "a", "the quick brown fox jumps over a lazy dog"]
PUBLISHED = ["sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"]
SIZES = {"vocab_size": 58, "max_position_embeddings": 66, "initializer_range": 0.3, "pad_token_id": 1}
LAYERS = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
KINDS = {
    "bert": (transformers.BertConfig(**SIZES, **LAYERS), "cls", None),
    "camembert": (transformers.CamembertConfig(**SIZES, **LAYERS), ("max", "mean"), None),
    "distilbert": (
        transformers.DistilBertConfig(**SIZES, dim=16, n_layers=2, n_heads=2, hidden_dim=24),
        "mean",
        "sort: ",
    ),
    "mpnet": (transformers.MPNetConfig(**SIZES, **LAYERS), "weightedmean", None),
}


def tokenizer():
    pieces = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", ":", "?", *string.ascii_lowercase]
    pieces += [f"##{letter}" for letter in string.ascii_lowercase]
    letters = Tokenizer(WordPiece({piece: k for k, piece in enumerate(pieces)}, unk_token="[UNK]"))
    letters.pre_tokenizer = pre_tokenizers.Whitespace()
    letters.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", None, [("[CLS]", 0), ("[SEP]", 2)])
    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep")}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=letters, **special)


def tiny(kind, config, pooling, prompt):
    torch.manual_seed(0)
    network = transformers.AutoModel.from_config(config)
    for weights in network.parameters():  # biases and norms too, which start as constants
        weights.data += 0.1 * torch.randn_like(weights)
    with tempfile.TemporaryDirectory() as folder:
        network.save_pretrained(folder)
        tokenizer().save_pretrained(folder)
        modules = [models.Transformer(folder, max_seq_length=48), models.Pooling(16, pooling, include_prompt=False)]
        if kind == "bert":
            modules += [models.Normalize(), models.Dense(16, 8)]
        prompts = {"prompts": {"sorting": prompt}, "default_prompt_name": "sorting"} if prompt else {}
        shutil.rmtree(HERE / kind, ignore_errors=True)
        SentenceTransformer(modules=modules, **prompts).save(str(HERE / kind), create_model_card=False)
    return str(HERE / kind)


if __name__ == "__main__":
    sources = {kind: tiny(kind, *about) for kind, about in KINDS.items()} | {name: name for name in PUBLISHED}
    vectors = {
        name: SentenceTransformer(source)
        .encode(TEXTS, normalize_embeddings=True)[:, :16]
        .astype(float)
        .round(6)
        .tolist()
        for name, source in sources.items()
    }
    (HERE / "vectors.json").write_text(json.dumps({"texts": TEXTS, "first_units": vectors}) + "\n")
