"""The proofs of docs/bounds.md, a file for each criterion. They judge proposals, and import no method or search."""
