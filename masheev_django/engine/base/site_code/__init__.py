"""Where the site's own code runs: on threads and loops that the engine never waits for."""
