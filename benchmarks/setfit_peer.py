"""sentence-transformers and SetFit, for `few_labels.py`. It reads request.json and writes answer.json."""

import json
import sys
import time
from pathlib import Path


def encode(encoder, texts):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(encoder, device="cpu")
    model.encode(texts[:64])
    start = time.perf_counter()
    vectors = model.encode(texts, normalize_embeddings=True)
    return {"seconds": time.perf_counter() - start, "vectors": vectors.tolist()}


def setfit(encoder, texts, labels, test):
    """With the 20 rounds of pairs of SetFit's paper: its default of all the pairs takes ten times as long here."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    start = time.perf_counter()
    model = SetFitModel.from_pretrained(encoder, device="cpu")
    arguments = TrainingArguments(num_iterations=20, save_strategy="no", report_to="none")
    Trainer(model=model, args=arguments, train_dataset=Dataset.from_dict({"text": texts, "label": labels})).train()
    return {"seconds": time.perf_counter() - start, "guesses": list(map(str, model.predict(test)))}


if __name__ == "__main__":
    job = {"encode": encode, "setfit": setfit}[sys.argv[1]]
    Path("answer.json").write_text(json.dumps(job(**json.loads(Path("request.json").read_text()))))
