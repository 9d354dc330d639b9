"""The commands, one in each file. Each imports torch and gRPC only when it needs them."""
