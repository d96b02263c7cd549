"""Read and edit Python as text. Nothing here touches a file or runs a charm's code."""
