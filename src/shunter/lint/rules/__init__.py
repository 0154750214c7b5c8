"""One module for each family of mistakes. A rule is a function from a Site to findings."""
