"""Packaged MPI applications, with small inputs whose results are known."""
