"""What unlabelled rows, chosen rows and the labels' names are worth."""
