"""Enrolment and login policy, over a store."""
