"""`suggest`: which rows to label next, in a file that a spreadsheet or Label Studio opens."""
