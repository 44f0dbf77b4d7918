"""All of the mixups: their trainers and arguments, and saliency, spans, partners and layer hooks on tensors."""
