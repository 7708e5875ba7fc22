"""Instruments: comparing pass walks on a module, and projecting a trace to more cores."""
