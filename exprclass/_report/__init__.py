"""The page that a collaborator opens."""
