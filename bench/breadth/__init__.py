"""Every op, every layer and some small programs, at shapes drawn from a seed. __main__.py runs them."""
