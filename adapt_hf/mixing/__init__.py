"""Saliency, spans, partners, curriculum and layer hooks, as functions of tensors."""
