"""Questions about an expression's structure, such as its clauses and the text that it requires."""
