"""What the journal and the runs' files say. Nothing here changes them."""
