# A search should lead to the guides and the API, not to the internals.
search: false
