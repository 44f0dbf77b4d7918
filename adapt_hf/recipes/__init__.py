"""What each method and `auto` mean for each task, and the plan that follows from them."""
