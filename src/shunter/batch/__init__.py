"""What a routed job asks of its batch system."""
