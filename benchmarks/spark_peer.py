"""Spark MLlib's logistic regression and evaluators, with their defaults, in local mode on two cores."""

import json
import sys

from pyspark.ml import Pipeline
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler
from pyspark.sql import SparkSession

SETTINGS = {
    "spark.driver.memory": "4g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}

spark = SparkSession.builder.master("local[2]").config(map=SETTINGS).getOrCreate()
learnt, tested = (spark.read.parquet(path).selectExpr("*", "cast(y as double) as label") for path in sys.argv[1:])
numbers = [name for name in learnt.columns if name.startswith("column_")]
stages = [
    StringIndexer(inputCol="kind", outputCol="code"),
    OneHotEncoder(inputCol="code", outputCol="flags"),
    VectorAssembler(inputCols=[*numbers, "flags"], outputCol="features"),
    LogisticRegression(),
]
scored = Pipeline(stages=stages).fit(learnt).transform(tested).cache()
loss = MulticlassClassificationEvaluator(metricName="logLoss").evaluate(scored)
print(json.dumps({"log_loss": loss, "roc_auc": BinaryClassificationEvaluator().evaluate(scored)}))
