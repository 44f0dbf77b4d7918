"""`inspect`: what the data holds, what may spoil it, and how tree-like an encoder finds it."""
