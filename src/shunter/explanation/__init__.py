"""Why a job takes its route, and which statement wrote each attribute: `shunter explain`."""
