"""Default training on public data sets, judged on the sealed rows and averaged over seeds."""

import numpy as np
from harness import DATA, run, show

import seuil


def sealed_figures(path, seeds, **options):
    return [seuil.train(DATA / path, seed=seed, **options).test(DATA / path) for seed in range(seeds)]


def german_credit():
    options = {"no_header": True, "target": 21, "positive": 2, "costs": "fp=1,fn=5"}
    results = sealed_figures("german_credit/german.data", 100, **options)
    half = np.mean([result.to_dict()["baselines"]["default"]["value"] for result in results])
    cost = np.mean([result["cost"].value for result in results])
    show("german_credit, cost a row, 100 seeds", cost, at_most=0.57, detail=f"a 0.5 threshold costs {half:.3f}")


def bank_marketing():
    results = sealed_figures("bank_marketing/bank.csv", 20, target="y")
    show("bank_marketing, AUC, 20 seeds", np.mean([result["roc_auc"].value for result in results]), at_least=0.885)


def sms_spam():
    results = sealed_figures("sms_spam/SMSSpamCollection", 20, no_header=True, target=1)
    show("sms_spam, MCC, 20 seeds", np.mean([result["mcc"].value for result in results]), at_least=0.945)


if __name__ == "__main__":
    run(german_credit, bank_marketing, sms_spam, needs_data=True)
