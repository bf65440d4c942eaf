"""What counted samples prove: docs/guarantee.md, step by step. It knows no run, learner or sampler."""
