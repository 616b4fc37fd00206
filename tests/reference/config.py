from dataclasses import replace


def configure(estimator, **constants):
    """Override constants of the estimator's configuration, for this instance only."""
    estimator._config = replace(estimator._config, **constants)
    return estimator
