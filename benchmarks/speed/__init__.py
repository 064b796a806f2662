"""Times masheev-django beside its peers. docs/performance.md describes the method."""
