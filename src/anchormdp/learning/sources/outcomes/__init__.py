"""The outcomes of a `System`, from a history or a sampler, as the source of a run."""
