"""The glossary: every term's meaning, formula, pitfall and worked example, in each language."""
