"""One file for each command. Each imports torch and gRPC only once it runs, and only if it must."""
