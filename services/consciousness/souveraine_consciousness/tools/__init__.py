"""The tools that a model can call. `definition` says what one is, and `registry` finds them."""
