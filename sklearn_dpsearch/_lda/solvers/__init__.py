"""One module per solver. `selection.select_solver` chooses among them."""
