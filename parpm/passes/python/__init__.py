"""Loads Python plugins and runs their passes."""
