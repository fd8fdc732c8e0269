"""Array operations. Each runs where its arguments live, and hides which device that is."""
