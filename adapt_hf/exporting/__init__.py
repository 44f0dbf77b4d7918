"""`adapt-hf export`: a trained model as an ONNX graph, with all that it needs to answer without torch."""
