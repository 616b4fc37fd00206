"""The Dirichlet-multinomial terms, the state of a clustering, and prediction."""
