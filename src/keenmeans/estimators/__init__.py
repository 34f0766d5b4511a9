"""Stand-ins for scikit-learn's estimators."""
