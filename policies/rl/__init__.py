"""What all learners share: the training loop, replay buffer, targets, schedules and checkpoints."""
