"""What the conformance tests share: the binding, and oracles that share no code with the library."""
