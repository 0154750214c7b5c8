"""Reports as text, JSON, HTML and JUnit XML."""
