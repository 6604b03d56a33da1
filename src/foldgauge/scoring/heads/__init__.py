"""The networks that predict quality from features: by residue, chain, complex and consensus."""
