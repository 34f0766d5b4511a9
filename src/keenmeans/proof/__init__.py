"""Lower bounds on the cost of any clustering. `boxes` and `frame` must be right; the rest guess."""
