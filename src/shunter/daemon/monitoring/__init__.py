"""What the daemon publishes about itself: its statistics, and the Prometheus metrics."""
