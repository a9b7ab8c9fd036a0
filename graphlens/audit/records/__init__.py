"""The audit's facts about what an executor keeps beside its code: evidence, experiment docs, deployment files."""
