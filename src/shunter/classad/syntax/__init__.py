"""ClassAd expressions as text and as trees: the lexer, the parser and the printer."""
