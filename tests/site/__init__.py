"""A host project with the app installed as the README says."""
