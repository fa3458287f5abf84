"""Who may pass: hours, factors and PINs. The rules are pure, and are given the time."""
