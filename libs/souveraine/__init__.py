"""Code shared by the services. Internal, except for `souveraine.soul`."""
