"""IR to IR, one pass a file. `pipeline.py` lists them."""
