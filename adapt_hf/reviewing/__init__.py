"""`review`: how good the model will be, and which labels look wrong, from the training rows alone."""
