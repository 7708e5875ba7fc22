"""Cuts a module into shards and joins the results. It works on IR as LLVM prints it."""
