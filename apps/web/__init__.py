"""HTTP: the API for pipelines, and the site for approvers."""
