"""What varies with the type of the outcome: one `OutcomeType` subclass a module."""
