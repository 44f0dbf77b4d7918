"""What a run leaves behind: the output folder, checkpoints, the record, cards and the Hub."""
