"""What every stage uses: the error for bad input, digests, files, the machine and messages to the user."""
