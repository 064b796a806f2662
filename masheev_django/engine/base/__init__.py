"""What every other part of the engine uses: the database, threads, identity, and in-process notifications."""
