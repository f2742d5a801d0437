"""Ways to fit a model: gradient descent, nearest neighbours, scikit-learn's estimators and the baselines."""
