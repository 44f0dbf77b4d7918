"""Language models as teachers: the prompt, local and served models, the cache of their answers, and the exam."""
