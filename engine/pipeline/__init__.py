"""The stages of a run. Each maps a pure function over the shards, then reduces what they return."""
