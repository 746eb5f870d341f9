"""The server and the Jupyter kernels of the template code-interpreter-v1. They run in the guest."""
