"""What a learner may know: the arms, the horizon, the noise and what it observes."""
