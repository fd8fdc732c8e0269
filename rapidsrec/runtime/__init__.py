"""What a job runs in: its context, progress, stage cache and workers."""
