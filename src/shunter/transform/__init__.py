"""The transform language: parse statements, compile them to steps, run them, and trace what they do."""
