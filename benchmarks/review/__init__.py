"""`review`: its interval, its time, and the wrong labels that it finds."""
