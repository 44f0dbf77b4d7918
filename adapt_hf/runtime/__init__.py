"""From logits to answers, and running an export. These files ship inside exports and import nothing else of ours."""
