"""Voice and face experts, enrolment checks, and the decision."""
