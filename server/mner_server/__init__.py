"""The gRPC server. Start it with `mner serve`."""
