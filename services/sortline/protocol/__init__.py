"""Wire formats of gRPC and the Open Inference Protocol, shared by clients and servers."""
