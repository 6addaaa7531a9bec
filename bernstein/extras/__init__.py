"""The optional parts. Each folder has an `Extension` named `extension`, as a stranger's package would."""
