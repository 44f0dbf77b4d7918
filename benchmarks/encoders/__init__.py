"""Which encoder to start from, judged on frozen features."""
