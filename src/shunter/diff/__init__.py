"""How two configurations treat the same jobs: `shunter diff`."""
