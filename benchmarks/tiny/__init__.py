"""`--preset tiny` beside its teacher, model2vec and SetFit."""
