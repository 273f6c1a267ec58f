"""The gRPC server and its servicers."""
