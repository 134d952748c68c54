"""The gRPC services. They unpack requests and call the layers below."""
