"""The operations as JSON over HTTP. docs/http.md describes them."""
