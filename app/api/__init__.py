"""HTTP: the routes and their schemas, keys and guards."""
