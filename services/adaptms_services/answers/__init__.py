"""What the use cases answer. The API's schemas come from these, and the client parses into them."""
