"""The queue of failure reports, and the worker that heals them. It needs the extra `worker`."""
