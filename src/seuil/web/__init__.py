"""The pages and services that seuil serves over HTTP. They need the extra `[web]`."""
