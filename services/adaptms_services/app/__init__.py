"""The use cases. The web, the CLI, the streams and the watcher parse, call one, and render."""
